"""One object's page: its case in words."""

import html
from pathlib import Path

import pandas as pd

from stratcore.options import Location
from stratcore.reports.blocks import Block, Report, Section, Table, fixed, in_a_row, names_of, titled
from stratcore.reports.text import as_plain_text, blocks_as_plain_text
from stratcore.results.files import writing
from stratcore.results.strata.case import Case, case_of, last_with
from stratcore.results.strata.findings import remarks
from stratcore.results.strata.method import method_in_words
from stratcore.results.strata.objects import one_row_each
from stratcore.store.names import version_name
from stratcore.store.versions import Version

_CAUSES = {
    "data": "That came from its own data: the model of the version before would have moved it too.",
    "refit": "That came from the refit: given its new data, the model of the version before would have left it there.",
    "both": "That came partly from its own data, and partly from the refit.",
    "override": "That came from an override, or from the end of one.",
    "margin": "Its score had crossed the boundary earlier, and has now passed the margin too.",
}


def _exact(value: float) -> str:
    """As an input has it, since an appeal may turn on the last digit."""
    return "" if pd.isna(value) else f"{value:,.10g}"


def _place(place: pd.Series, remark: str | float, edges: pd.DataFrame) -> list[Block]:
    why = "" if pd.isna(remark) else f" {remark}"
    if pd.isna(place["score"]):
        return [f"It has {'no stratum' if pd.isna(place['stratum']) else f'stratum {place.stratum}'}.{why}"]
    stratum = "It has no stratum" if pd.isna(place["stratum"]) else f"It is in stratum {place['stratum']}"
    takes = [f"{row.score:.4g} for stratum {row.stratum}" for row in edges.drop_duplicates("stratum").itertuples()]
    takes_it = "Under the margin, it takes" if edges["has_margin"].any() else "It takes"
    needs = f" {takes_it} a score of {in_a_row(takes)}." * bool(takes)
    return [f"{stratum}. Its score of {place['score']:.4g} ranks {place['rank']:,} of {place['among']:,}.{why}{needs}"]


def _lift(place: pd.Series, values: pd.DataFrame, edges: pd.DataFrame) -> list[Block]:
    """From where the rules put it, since no value outweighs an override."""
    if not len(above := edges[edges["score"] > place["score"]]) or values["weight"].isna().all():
        return []
    target, now = above["stratum"].max(), values.set_index("criterion")
    ways = [
        f"{row.criterion} of {_exact(row.value)} or {'less' if now['less_is_better'][row.criterion] else 'more'}"
        + f" (now {_exact(now['value'][row.criterion]) or 'missing'})"
        for row in above[(above["stratum"] == target) & ~above["beyond_all"]].dropna(subset="value").itertuples()
    ]
    by_score = "By its score, " if place["decided_by"] == "override" else ""
    if not ways:
        return [f"{by_score}no one value that any object has would lift it to stratum {target}.".capitalize()]
    return [f"{by_score}any one of these would lift it to stratum {target}, if all else stayed:".capitalize(), ways]


def _values(score: float, values: pd.DataFrame, edges: pd.DataFrame) -> Table:
    table = values.assign(
        value=values["value"].map(_exact).replace("", "missing"),
        median=values["median"].map(_exact),
        weight=fixed(values["weight"], ".1%").replace("", None),
        contribution=fixed(values["contribution"], "+.3f").replace("", None),
    )
    table = titled(table, "criterion", "value", "median", "weight", ("contribution", "Adds to the score"))
    if values["weight"].isna().all():
        return Table(table, "This method's score is no sum of parts, so no value stands for a boundary.", len(table))
    for stratum, own in edges.groupby("stratum"):
        pairs = zip(own["value"].mask(own["beyond_all"]), own["value"].to_numpy() - values["value"], strict=True)
        no_edge = "any value" if own["score"].iloc[0] <= score else "out of reach"
        table[f"Edge of stratum {stratum}"] = [
            no_edge if pd.isna(edge) else _exact(edge) + f" ({gap:+,.4g})" * pd.notna(gap) for edge, gap in pairs
        ]
    caption = (
        "An edge is the value with which it would just be in that stratum, if all else stayed, and how far that is."
    )
    return Table(table, caption, len(table))


def _history(history: pd.DataFrame) -> list[Block]:
    if history["version"].nunique() < 2 and history["change"].isna().all():
        return []
    moves = history[history["change"].isin(["rose", "fell"])]
    said = f"It has not moved in the versions since {version_name(history['version'].iloc[0])}."
    for move in moves.tail(1).itertuples():
        said = (
            f"In {version_name(move.version)} it {move.change} from stratum {move.previous_stratum} to {move.stratum}. "
        )
        said += _CAUSES.get(
            move.cause, "The model of the version before cannot place its new values, so no cause is known."
        )
    values = history.filter(like="value: ").map(_exact).rename(columns=lambda name: name.removeprefix("value: "))
    rows = history.assign(version=history["version"].map(version_name), score=fixed(history["score"]))
    table = titled(rows, "version", ("created", "Made"), "stratum", "rank", "score", ("decided_by", "Set by"))
    return [said, Table(pd.concat([table, values], axis=1))]


def _section(case: Case, at: int, missing: str) -> Section:
    place, name = case.places.iloc[at], case.places["group"].fillna("").iloc[at]
    values, edges, neighbours, history = (
        own[own["group"].fillna("") == name] for own in (case.values, case.edges, case.neighbours, case.history)
    )
    blocks = _place(place, remarks(case.places, missing).iloc[at], edges)
    if len(values):
        near = neighbours.assign(object=names_of(neighbours), score=fixed(neighbours["score"], ".4f"))
        table = titled(near, "rank", ("object", "It and its neighbours"), "stratum", "score")
        blocks += [*_lift(place, values, edges), _values(place["score"], values, edges), Table(table)]
    return name or "Its place", blocks + _history(history)


def _finding(rows: pd.DataFrame, overall: str, overrides: pd.DataFrame) -> list[str]:
    listed = one_row_each(rows, overall).iloc[0]
    known_as = [f"ID {listed['id']}"] * pd.notna(listed["label"]) + [f"ISSN {listed['issn']}"] * pd.notna(
        listed["issn"]
    )
    name = names_of(rows).iloc[0] + f" ({'; '.join(known_as)})" * bool(known_as)
    if pd.isna(listed["stratum"]):
        return [f"{name} has no stratum."]
    placed = rows.dropna(subset="stratum")
    each = in_a_row([f"{row.stratum} in {row.group}" for row in placed.itertuples()])
    return [
        f"{name} is in stratum {listed['stratum']}.",
        *[f"That is the {overall} of its strata: {each}."] * (len(placed) > 1),
        *(f"An override says the same: {reason}" for reason in overrides["reason"][overrides["status"] == "needless"]),
    ]


class Explanation:
    """Why one object has its stratum. `places`, `values`, `edges`, `neighbours` and `history` are frames."""

    def __init__(self, version: Version, wanted: str, group: str = "") -> None:
        asked, version = version, last_with(version, wanted)
        case, rows = case_of(version, wanted, group)
        self.places, self.values, self.edges = case.places, case.values, case.edges
        self.neighbours, self.history, stored = case.neighbours, case.history, version.manifest
        where = f" in {stored['name']}, {version_name(version.number)}" if "name" in stored else ""
        finding = _finding(rows, stored["options"].get("overall", "best"), case.overrides)
        if version is not asked:
            finding[:0] = [
                f"It is not in the input of {version_name(asked.number)}. This is the last version that has it."
            ]
        finding += ["This version was held for review."] * stored["held"]
        missing, self._created = stored["options"].get("missing", "unplaced"), stored["created"][:10]
        self._sections = [_section(case, at, missing) for at in range(len(case.places))]
        self._report = Report(f"{names_of(rows).iloc[0]}{where}", finding, [], list, method_in_words(version))

    def __repr__(self) -> str:
        parts = [f"{title}\n{'-' * len(title)}\n{blocks_as_plain_text(blocks)}" for title, blocks in self._sections]
        return "\n\n".join([as_plain_text(self._report).rstrip(), *parts])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def page(self) -> str:
        """As one HTML file."""
        from stratcore.reports.page import as_page

        return as_page(self._report, [*self._sections, ("Method", [self._report.method])], self._created)[0]

    def report(self, path: Location) -> Path:
        """Write the page to `path`, and return the path."""
        with writing(path, (".html", ".htm")) as file:
            file.write(self.page().encode())
        return Path(path).expanduser()
