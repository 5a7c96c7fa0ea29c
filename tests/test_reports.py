import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import stratcore
from stratcore.flows.cli.terminal import say
from stratcore.reports.text import as_plain_text
from stratcore.results.reporting import report_on

TITLES = ["<script>alert(1)</script>", "$x_1$", "=1+1", "![a](b)", "東京 & [b]x"]
MITE = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv", "repeats": 1}

# Labels that overlap another or cross their figure's edge, as the browser lays them out.
LABEL_FAULTS = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const upright = [...svg.querySelectorAll("text")].filter((t) => !/rotate\\(-45/.test(t.getAttribute("transform")));
  const boxes = upright.map((t) => [t.textContent, t.getBoundingClientRect()]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  return boxes.flatMap(([text, a], i) => [
    ...(a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom ? [text] : []),
    ...boxes.slice(0, i)
      .filter(([, b]) => shared(a, b, "left", "right") > 1 && shared(a, b, "top", "bottom") > 3)
      .map(([other]) => `${text} | ${other}`),
  ]);
})"""


def open_report(page, version):
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("dialog", events.append)
    page.goto((version.path / "report.html").as_uri())
    assert events == [page.url]


def test_users_text_shows_as_typed(run, browser, cities, tmp_path, capsys):
    cities.set_axis([*TITLES[:3], "Oslo", "Bern", *TITLES[3:], "Lima", "Riga", "Pune"]).rename(
        columns={"food": "$y_2$"}
    ).to_csv(tmp_path / "t.csv")
    version = run("stratify", file=tmp_path / "t.csv", bootstrap=10)
    with browser() as page:
        open_report(page, version)
        drawn, listed = page.locator("svg text").all_text_contents(), page.locator("#found td").all_text_contents()
        assert {*TITLES} <= set(listed) and {*TITLES[1:], "$y_2$"} <= set(drawn)
        page.fill("#query", "<SCRIPT")
        assert page.locator("#found tr").count() == 1
    say(as_plain_text(report_on(version)) + "\x1b[2J")
    printed = capsys.readouterr().out
    assert all(title in printed for title in TITLES) and "\x1b" not in printed


@pytest.mark.slow
def test_no_label_overlaps_or_is_cut_off(shared, run, browser):
    data, quick = shared / "data", {"bootstrap": 10, "sensitivity": False}
    versions = [
        run("stratify", file=ROOT / "data/cities.csv", normalize="none", **quick),
        run("stratify", file=data / "bibliometric/ai_countries_2012.xlsx", strata="auto", **quick),
        run("stratify", file=data / "bibliometric/scimago/*2021*", by="source", **quick),
        run("tree", **MITE, name="stump", max_depth=0),
        run("tree", **MITE, name="twenty", min_leaf=2, leaves=20),
        run("tree", **MITE, name="bush", min_leaf=1, prune="none"),
        run("tree", response=data / "sequences/mvad.csv", metric="om", weight="weight", min_leaf=30, leaves=6),
        run("tree", **MITE, name="series", metric="dtw", leaves=3),
        run("compare", file=ROOT / "data/cities.csv"),
        run("experiment", draws=2, methods=["borda", "fixed", "ng"]),
    ]
    with browser() as page:
        for version in versions:
            open_report(page, version)
            assert page.locator("svg").count() == len(list((version.path / "figures").iterdir())) > 0
            assert page.evaluate(LABEL_FAULTS) == [], version


def test_a_large_table_makes_a_small_page(run, tmp_path):
    random = np.random.default_rng(0)
    names = pd.Index([f"{k} " + random.bytes(40).hex() for k in range(60_000)], name="name")
    pd.DataFrame(random.random((60_000, 2)), names, ["a", "b"]).to_parquet(tmp_path / "t.parquet")
    page = run("stratify", file=tmp_path / "t.parquet", bootstrap=0, sensitivity=False).path / "report.html"
    assert page.stat().st_size < 5_000_000 and "of 60,000 rows" in page.read_text()


@pytest.mark.parametrize("kind", ["strata", "tree"])
def test_results_draw_themselves_in_a_notebook(cities, kind):
    result = (
        stratcore.stratify(cities)
        if kind == "strata"
        else stratcore.grow_tree(stratcore.dissimilarity(cities), cities, leaves=2)
    )
    assert ("Stratum 3" if kind == "strata" else "Leaf 2") in result.plot()._repr_svg_()
