"""Regenerates docs/study.md: the default under test, the slides' results, and all methods on real areas."""

import numpy as np
import pandas as pd
from harness import HERE
from inputs import COUNTRIES, DATA, INDICATORS
from scipy.stats import norm
from study_default import SEED, area_tables, expert_fields, experts, false_claims, noise, years

import stratcore

GRID = [
    {"n_criteria": 3},
    {"thickness": 0.01},
    {},
    {"thickness": 0.1},
    {"intensities": (0.7, 0.2, 0.1)},
    {"intensities": (0.8, 0.15, 0.05)},
    {"n_criteria": 10},
    {"n_criteria": 20},
    {"spread": 0.1},
    {"spread": 0.5},
]
USUAL = {"n_criteria": 5, "thickness": 0.05, "intensities": None, "spread": 1}


def markdown(rows):
    table = pd.DataFrame(rows).map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else str(cell))
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def slides():
    tables = {
        "Cities": stratcore.read_table(HERE / "../data/cities.csv"),
        "Countries": stratcore.read_table(COUNTRIES).loc[:, "Documents":"H index"],
        "Journals": stratcore.read_table(DATA / "bibliometric/ai_journals_2012.xls")[INDICATORS],
    }
    for name, table in tables.items():
        for normalize in ["none"] if name == "Cities" else ["zscore", "range"]:
            fit = stratcore.stratify(table, method="linstrat", normalize=normalize)
            weights = ", ".join(f"{criterion} {weight:.3f}" for criterion, weight in fit.weights.items() if weight)
            sizes = ", ".join(map(str, fit.boundaries["size"]))
            yield {
                "Table": name,
                "Normalization": normalize,
                "f": f"{fit.objective:.6f}",
                "Weights": weights,
                "Sizes": sizes,
                "Splits to prove": fit.model.splits,
            }


def accuracy():
    rows = []
    for number, change in enumerate(GRID):
        setting, draws = USUAL | change, []
        for draw in range(20):
            x, truth = stratcore.generate_strata(**setting, seed=[SEED, number, draw])
            chances = (
                norm.pdf(x.mean(axis=1).to_numpy()[:, None], [0.8, 0.5, 0.3], setting["thickness"])
                * (setting["intensities"] or (1, 1, 1))[::-1]
            )
            default = stratcore.stratify(x)
            found = {
                "`auto`": default.strata,
                "`equal`": stratcore.stratify(x, method="equal").strata,
                "`linstrat`, unscaled": stratcore.stratify(x, method="linstrat", normalize="none").strata,
                "`linstrat`": stratcore.stratify(x, method="linstrat").strata,
                "`mixture`": stratcore.stratify(x, method="mixture").strata,
                "Known weights": chances.argmax(axis=1) + 1,
            }
            draws.append({name: float((strata == truth).mean()) for name, strata in found.items()})
            draws[-1]["Layers found"] = float(default.method == "mixture")
        rows.append(
            {
                "Setting": ", ".join(f"{key} {value}" for key, value in change.items()) or "the usual",
                **pd.DataFrame(draws).mean(),
            }
        )
    return [*rows, {"Setting": "**Mean**", **pd.DataFrame(rows).mean(numeric_only=True)}]


def strata_counts():
    for m in (2, 5, 10):
        row = {"Criteria": m}
        for k in range(2, 7):
            tables = (
                stratcore.generate_strata(
                    300, m, centres=0.3 + 0.1 * np.arange(k), thickness=0.02, seed=[SEED, m, k, draw]
                )[0]
                for draw in range(20)
            )
            row[f"K = {k}"] = sum(stratcore.stratify(x, "auto").model.n_strata == k for x in tables)
        yield row


def real_areas():
    tables = area_tables()
    for normalize in ("auto", "range"):
        comparisons = [stratcore.compare_methods(table, normalize=normalize) for table in tables]
        for method in comparisons[0].fits:
            fits = [comparison.fits[method] for comparison in comparisons]
            yield {
                "Normalization": normalize,
                "Method": f"`{method}`",
                "Coherence": np.mean([fit.coherence for fit in fits]),
                "Distance to `linstrat`": np.mean([each.distances.loc[method, "linstrat"] for each in comparisons]),
                "Top stratum": f"{np.median([(fit.strata == 1).mean() for fit in fits]):.1%}",
                "Collapsed": "" if fits[0].weights.isna().all() else sum(fit.weights.max() > 0.99 for fit in fits),
            }


if __name__ == "__main__":
    fields = expert_fields()
    (HERE.parent / "docs/study.md").write_text(f"""# A study of the methods

`make study` regenerates this page. It needs the [benchmark data](performance.md#running-the-benchmarks).
[Choosing a method](choosing.md) draws the conclusions.

## A column of noise

Each of the 27 SCImago subject areas of 2021 is stratified on SJR, H index, citations per document and one random
column, with no other option. The first three columns give the noise's median and greatest weight; an equal share
is 0.25. "Moved" is the median share of journals that the noise moves, and "Top stratum" its range over all 81 fits.

{markdown(list(noise()))}

## An expert panel's list

The mean AUC, which is the share of rightly ordered pairs, of each method's score for level 2 of the Norwegian
Register for Scientific Journals (2022), over the {len(fields)} fields with 100 journals or more, 10 of them at level 2.
{sum(map(len, fields)):,} journals are
joined to SCImago 2021 by ISSN. The six indicators add documents and citations over three years, and references
per document. `examples` is scored on journals whose level it did not see, in five folds.

{markdown(list(experts(fields)))}

## From year to year

The weight of SJR in Computer Science.

{markdown(list(years()))}

## False claims of layers

Tables out of 125 in which `auto` claimed layers. They have 30 to 30,000 objects, evenly on a log scale, and 2 to 6
criteria that share 0, 50% or 90% of their variance. Heavy tails are Student's t with 2 degrees of freedom.

{markdown(list(false_claims()))}

## Orlov and Mirkin's results

`linstrat` with three strata, on the tables of Orlov and Mirkin's slides. Every optimum is proven to one part in a
million. Sizes are best first.

{markdown(list(slides()))}

Slide 19 prints journal weights that sum to 0.90: the H index's 0.05 should be 0.14. Slide 20 names 16 of its 17
second-stratum countries, and Belgium is the other.

## Accuracy on known strata

The share of objects put in their true stratum, over 20 draws a row. Tables have 300 objects, 5 equally weighted
criteria, equal strata at 0.3, 0.5 and 0.8, thickness 0.05 and spread 1, except as the row says. "Known weights" is the
Bayes rule on the true score alone; the [generator](choosing.md#experiments-on-known-strata) also leaves a trace of the
stratum in each criterion, which a fit can use. `mixture`'s priors and the test for layers were tuned on other draws
of these settings.

{markdown(accuracy())}

## Finding the number of strata

Draws out of 20 in which `--strata auto`, with the default method, found the true K. Tables have 300 objects, and
centres five standard deviations apart.

{markdown(list(strata_counts()))}

## All methods on the 27 SCImago subject areas of 2021

Three strata on SJR, H index and citations per document. Coherence and distance are Kemeny-Snell distances, averaged
over the areas. "Top stratum" is its median share of an area's journals. "Collapsed" counts the areas in which one
criterion has over 99% of the weight.

{markdown(list(real_areas()))}
""")
