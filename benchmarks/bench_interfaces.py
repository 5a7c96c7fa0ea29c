"""Each kind of job through each interface, at its usual size and ten times it, on tables that nothing was tuned to."""

import shlex
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commands import publish, served, trigger
from harness import header, line, once
from inputs import careers, community, microbiome, phylogeny, skewed

import stratcore
import stratcore.flows
from stratcore import dissimilarity, grow_forest, grow_tree, stratify
from stratcore.flows.commands import command_for
from stratcore.flows.jobs import job_for

_SEED = 20


def _saved(folder, name, table):
    table.rename_axis("id").to_csv(path := f"{folder}/{name}.csv")
    return path


def _on_objects(folder, n):
    """By name: a flow, its options, and the same work through the library."""
    random, table = np.random.default_rng(_SEED), (skewed(n, 5, _SEED) ** 1.5).round(3).rename("J{}".format)
    grades = pd.qcut(np.log(table["c0"] + 0.01) + random.normal(size=n), 3, labels=list("CBA")).astype(str)
    more = table.assign(field=pd.Series(random.integers(10, size=n), table.index).map("f{}".format), grade=grades[::10])
    plain = {"file": _saved(folder, "objects", table)}
    named = {"file": _saved(folder, "more", more), "criteria": list(table)}
    table.rename_axis("id").to_excel(workbook := f"{folder}/objects.xlsx")
    model, fit = str(stratcore.flows.stratify(**plain, store=folder).path), stratify(table)
    on_more, graded = partial(stratify, more, criteria=list(table)), {"examples": {"grade": list("ABC")}}
    rules, exported = {"by": "field", "shares": "15,35,50"}, {"export": f"{folder}/list.xlsx"}
    return {
        "`stratify`": ("stratify", plain, partial(stratify, table)),
        "From a workbook": ("stratify", {"file": workbook}, lambda: stratify(stratcore.read_table(workbook))),
        "With examples, a tenth": ("stratify", named | graded, partial(on_more, **graded)),
        "By `linstrat`": ("stratify", plain | {"method": "linstrat"}, partial(stratify, table, method="linstrat")),
        "Ten groups, shares and the workbook": (
            "stratify",
            named | rules | exported,
            lambda: on_more(**rules).export(f"{folder}/own.xlsx"),
        ),
        "`compare`": ("compare", plain, partial(stratcore.compare_methods, table)),
        "`assign`": ("assign", plain | {"model": model}, partial(fit.assign, table)),
    }


def _on_cases(folder, n):
    (species, x), random = community(n, 60, _SEED, is_sparse=True), np.random.default_rng(_SEED)
    x = x.iloc[:, :6].round(3).assign(soil=(x["x6"] * 12).astype(int).map("k{}".format), x1=x["x1"].mask(x["x7"] > 0.9))
    placed = x.assign(east=random.random(n), north=random.random(n))
    reads, states = pd.DataFrame(microbiome(n, 2_000, 0.05, _SEED)[0].toarray()).add_prefix("f"), careers(n, seed=_SEED)
    Path(newick := f"{folder}/tree.nwk").write_text(phylogeny(2_000, _SEED))
    files = {"response": _saved(folder, "species", species), "predictors": _saved(folder, "x", x)}
    spatial, terms = {"coordinates": ["east", "north"]}, ["x0", "x2", "soil"]
    model, grown = str(stratcore.flows.forest(**files, store=folder).path), grow_forest(dissimilarity(species), x)

    def tree(table=species, metric="braycurtis", predictors=x, phylogeny="", **options):
        return grow_tree(dissimilarity(table, metric, phylogeny=phylogeny), predictors, **options)

    return {
        "`tree`": ("tree", files, tree),
        "With spatial folds": (
            "tree",
            files | spatial | {"predictors": _saved(folder, "placed", placed)},
            partial(tree, predictors=placed, **spatial),
        ),
        "Stopped by permutations": ("tree", files | {"prune": "permutation"}, partial(tree, prune="permutation")),
        "UniFrac, 2,000 features": (
            "tree",
            files | {"response": _saved(folder, "reads", reads), "metric": "unifrac", "phylogeny": newick},
            partial(tree, reads, "unifrac", phylogeny=newick),
        ),
        "`om-spell`, 72 steps": (
            "tree",
            files | {"response": _saved(folder, "states", states), "metric": "om-spell"},
            partial(tree, states, "om-spell"),
        ),
        "`compare` with baselines": ("compare-tree", files, lambda: stratcore.compare_tree(tree())),
        "`forest`": ("forest", files, lambda: grow_forest(dissimilarity(species), x).importance),
        "Monitoring": (
            "assign",
            {"file": files["predictors"], "response": files["response"], "model": model},
            partial(grown.monitor, species, x),
        ),
        "`permanova`, three terms": (
            "permanova",
            files | {"terms": terms},
            lambda: stratcore.permanova(dissimilarity(species), x[terms]),
        ),
    }


def _command(folder, flow, options):
    publish(folder, *shlex.split(command_for(job_for(flow, options), {}))[1:])


def _seconds(value):
    return f"{value:.2g}" if value < 10 else f"{value:.0f}"


def _table(title, make, sizes):
    with tempfile.TemporaryDirectory() as folder:
        jobs = [make(tempfile.mkdtemp(dir=folder), n) for n in sizes]

        def column(run):
            return {name: " → ".join(_seconds(once(partial(run, *own[name]))) for own in jobs) for name in jobs[0]}

        for _, _, call in jobs[0].values():  # compiles and loads the kernels
            call()
        columns = [column(lambda flow, options, call: call()), column(lambda flow, own, _: _command(folder, flow, own))]
        with served(folder) as (client, _):
            columns.append(column(lambda flow, options, _: _command(folder, flow, options)))
            columns.append(column(lambda flow, options, _: trigger(client, f"{flow}/(new run)", **options)))
    header(f"Seconds at {sizes[0]:,} → {sizes[1]:,} {title}", "Library", "Command", "With `serve`", "Deployment")
    for name in jobs[0]:
        line(name, *(own[name] for own in columns))


def interfaces():
    _table("objects", _on_objects, (3_000, 30_000))
    _table("cases", _on_cases, (300, 3_000))
