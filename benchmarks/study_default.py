"""The study's tables on the default method: noise, expert lists, years, and false claims of layers."""

import numpy as np
import pandas as pd
from inputs import DATA, INDICATORS, areas
from sklearn.metrics import roc_auc_score

import stratcore
from stratcore.strata.method import METHODS

SEED = 2027
SIX = [*INDICATORS, "Total Docs. (3years)", "Total Cites (3years)", "Ref. / Doc."]
UNTAUGHT = ["auto", *(name for name in METHODS.by_name if name not in ("auto", "examples"))]
NOISE = {
    "normal": lambda random, n: random.normal(size=n),
    "lognormal": lambda random, n: random.lognormal(size=n),
    "three grades": lambda random, n: random.integers(3, size=n),
}
CONTINUA = {
    "normal": lambda random, shape: random.normal(size=shape),
    "lognormal": lambda random, shape: random.normal(size=shape),
    "uniform": lambda random, shape: random.uniform(-(3**0.5), 3**0.5, shape),
    "heavy-tailed": lambda random, shape: random.standard_t(2, shape),
}
_FEWEST_JOURNALS, _FEWEST_AT_LEVEL_2 = 100, 10  # in a field, for its AUC to mean much


def area_tables():
    return [table[INDICATORS].dropna() for _, table in areas().groupby("source")]


def noise():
    tables = area_tables()
    for method in UNTAUGHT:
        row, tops = {"Method": f"`{method}`"}, []
        plain = [stratcore.stratify(table, method=method).strata for table in tables]
        moved = []
        for number, (kind, draw) in enumerate(NOISE.items()):
            random = np.random.default_rng([SEED, number])
            fits = [stratcore.stratify(table.assign(noise=draw(random, len(table))), method=method) for table in tables]
            shares = [abs(fit.weights["noise"]) for fit in fits]
            row[kind.capitalize()] = "" if np.isnan(shares).all() else f"{np.median(shares):.2f}, {max(shares):.2f}"
            tops += [(fit.strata == 1).mean() for fit in fits]
            moved += [(fit.strata != before).mean() for fit, before in zip(fits, plain, strict=True)]
        yield row | {"Moved": f"{np.median(moved):.0%}", "Top stratum": f"{min(tops):.1%} to {max(tops):.1%}"}


def expert_fields():
    """SCImago's journals in each field of the Norwegian register, with their level."""
    journals = stratcore.read_table(DATA / "bibliometric/scimago/*2021*.csv")
    journals = journals[~journals.index.duplicated()].dropna(subset=SIX)
    register = pd.read_csv(DATA / "bibliometric/norwegian_register_2022.csv.gz", dtype=str).query("level in ('1', '2')")
    by_issn = register.melt(["field", "level"], ["issn_print", "issn_online"]).dropna()
    by_issn = by_issn.set_index(by_issn["value"].str.replace("-", "")).query("~index.duplicated()")
    issns = journals["Issn"].str.split(", ").explode().str.zfill(8)
    matched = by_issn.reindex(issns).set_axis(issns.index).dropna()
    joined = journals[SIX].join(matched[~matched.index.duplicated()][["field", "level"]], how="inner")
    fields = [table for _, table in joined.groupby("field") if len(table) >= _FEWEST_JOURNALS]
    return [table for table in fields if (table["level"] == "2").sum() >= _FEWEST_AT_LEVEL_2]


def experts(fields):
    def held_out(table, criteria, kept):
        """By five folds of our own, so that the product's cross-validation plays no part."""
        random, scores = np.random.default_rng(SEED), pd.Series(np.nan, table.index)
        grades = (3 - table["level"].astype(int)).sample(frac=1, random_state=random).sort_values(kind="stable")
        for fold in range(5):
            hidden = grades.index[fold::5]
            known = grades.drop(hidden).groupby(grades).head(kept)
            scores[hidden] = stratcore.stratify(table[criteria], examples=known).scores[hidden]
        return scores

    def mean_aucs(score):
        return {
            title: np.mean([roc_auc_score(table["level"] == "2", score(table, criteria)) for table in fields])
            for title, criteria in (("Three indicators", INDICATORS), ("Six indicators", SIX))
        }

    for name, kept in (("`examples`, held out", 10**6), ("the same, from 10 of each level", 10), ("from 2 of each", 2)):
        yield {"Method": name, **mean_aucs(lambda table, criteria, kept=kept: held_out(table, criteria, kept))}
    for method in UNTAUGHT:
        aucs = mean_aucs(
            lambda table, criteria, method=method: stratcore.stratify(table[criteria], method=method).scores
        )
        yield {"Method": f"`{method}`", **aucs}


def years():
    paths = sorted((DATA / "bibliometric/scimago").glob("*Computer Science.csv"))
    tables = {path.name.split()[1]: stratcore.read_table(path)[INDICATORS] for path in paths}
    slides = {"method": "linstrat"}
    for name, options in [("`auto`", {}), ("`linstrat`", slides), ("`linstrat`, log", slides | {"normalize": "log"})]:
        weights = {year: stratcore.stratify(table, **options).weights["SJR"] for year, table in tables.items()}
        yield {"Method": name, **weights}


def false_claims():
    for number, (kind, draw) in enumerate(CONTINUA.items()):
        random, claims = np.random.default_rng([SEED, number]), {3: 0, "auto": 0}
        for _ in range(125):
            n, m = int(np.exp(random.uniform(np.log(30), np.log(30_000)))), random.integers(2, 7)
            shared = random.choice([0, 0.5, 0.9])
            x = np.sqrt(shared) * draw(random, (n, 1)) + np.sqrt(1 - shared) * draw(random, (n, m))
            table = pd.DataFrame(np.exp(x) if kind == "lognormal" else x)
            for strata in claims:
                claims[strata] += stratcore.stratify(table, strata).method != "equal"
        yield {"Continuum": kind, "Three strata": claims[3], "`--strata auto`": claims["auto"]}
