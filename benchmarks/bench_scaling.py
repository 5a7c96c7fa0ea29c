"""Every step at its usual size and ten times it, on tables that nothing was tuned to."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
from bench_flows import publish, served, trigger
from harness import community, skewed, timed

import stratcore
from stratcore.strata.method import METHODS

SIZES = (3_000, 30_000)


def _sparse(n):
    return skewed(n, 5, 3) * (np.random.default_rng(3).random((n, 5)) < 0.15)


SHAPES = {
    "skewed": lambda n: skewed(n, 4, 1) ** 2,
    "tied": lambda n: skewed(n, 4, 2).mul(3).round(),
    "sparse": _sparse,
    "wide": lambda n: skewed(n, 25, 4),
}


def _line(name, *cells):
    print(
        f"| {name} | " + " | ".join(" → ".join(f"{seconds:.2g}" for seconds in cell) for cell in cells) + " |",
        flush=True,
    )


def _header(*titles):
    print(f"\n| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")


def _once(work):
    return timed(work, 1, warm=False)[0]


def library():
    def on_fit(action):
        return lambda table: partial(action, stratcore.stratify(table, proof_effort=0), table)

    steps = {
        method: lambda table, method=method: partial(stratcore.stratify, table, method=method)
        for method in METHODS.by_name
        if method != "examples"
    }
    steps |= {
        "examples, a tenth": lambda table: partial(stratcore.stratify, table, examples=1 + (table["c0"][::10] <= 1)),
        "strata auto": lambda table: partial(stratcore.stratify, table, "auto", proof_effort=0),
        "by, 10 groups": lambda table: partial(stratcore.stratify, table.assign(g=table.index % 10), by="g"),
        "bootstrap, 200 draws": on_fit(lambda fit, _: fit.bootstrap(200)),
        "sensitivity": on_fit(lambda fit, _: fit.sensitivity()),
        "contributions": on_fit(lambda fit, _: fit.contributions),
        "assign": on_fit(lambda fit, table: fit.assign(table)),
    }
    _header("Seconds at 3,000 → 30,000 objects", *SHAPES)
    for name, prepare in steps.items():
        prepare(skewed(300, 3))()
        _line(name, *([_once(prepare(make(n))) for n in SIZES] for make in SHAPES.values()))

    def tree(n, metric, predictors, **options):
        species, x = community(n, seed=5)
        d = stratcore.dissimilarity(species * (species > 3), metric)
        return _once(lambda: stratcore.grow_tree(d, predictors(x), **{"repeats": 1} | options))

    kinds = {
        "numeric": lambda x: x,
        "tied": lambda x: x.round(1),
        "40 levels": lambda x: (x * 40).astype(int).astype(str),
        "missing": lambda x: x.mask(x > 0.8),
    }
    _header("Seconds at 500 → 5,000 cases", *kinds)
    for name, metric, options in [
        ("braycurtis, 10-fold", "braycurtis", {}),
        ("hellinger, 10-fold", "hellinger", {}),
        ("permutation stop, depth 2", "braycurtis", {"prune": "permutation", "max_depth": 2, "permutations": 199}),
    ]:
        tree(200, metric, kinds["40 levels"], **options)
        _line(name, *([tree(n, metric, kind, **options) for n in (500, 5_000)] for kind in kinds.values()))


def interfaces():
    with tempfile.TemporaryDirectory() as folder:
        jobs = {}
        for n in SIZES:
            table, (species, x) = SHAPES["skewed"](n).rename_axis("id"), community(n // 6, seed=5)
            table.assign(g=pd.Series(table.index % 10).astype(str) + "g").to_csv(file := f"{folder}/{n}.csv")
            species.rename_axis("id").to_csv(response := f"{folder}/species{n}.csv")
            x.rename_axis("id").to_csv(predictors := f"{folder}/x{n}.csv")
            model = stratcore.flows.stratify(file, store=folder, name=f"model{n}").path
            for name, flow, options in [
                ("stratify", "stratify", {"file": file}),
                ("stratify --by, 10 groups", "stratify", {"file": file, "by": "g"}),
                ("compare", "compare", {"file": file}),
                ("assign", "assign", {"file": file, "model": str(model)}),
                ("tree, 500 → 5,000 cases", "tree", {"response": response, "predictors": predictors}),
            ]:
                jobs.setdefault((name, flow), []).append(options)

        def arguments(options):
            return [
                part for key, value in options.items() for part in ([value] if key == "file" else [f"--{key}", value])
            ]

        commands = {
            job: [_once(partial(publish, folder, job[1], *arguments(o))) for o in sizes] for job, sizes in jobs.items()
        }
        _header("Seconds at 3,000 → 30,000 objects, validation and report included", "Command", "Deployment")
        with served(folder) as (client, _):
            for (name, flow), sizes in jobs.items():
                _line(
                    name,
                    commands[name, flow],
                    [_once(partial(trigger, client, f"{flow}/(new run)", **o)) for o in sizes],
                )
