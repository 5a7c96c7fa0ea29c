import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from matplotlib.image import imread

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
    page.wait_for_selector("body[data-ready]")
    assert events == [page.url]


def test_users_text_shows_as_typed(run, browser, cities, tmp_path, capsys):
    cities.set_axis([*TITLES[:3], "Oslo", "Bern", *TITLES[3:], "Lima", "Riga", "Pune"]).rename(
        columns={"food": "$y_2$"}
    ).to_csv(tmp_path / "t.csv")
    version = run("stratify", file=tmp_path / "t.csv", bootstrap=10)
    with browser() as page:
        open_report(page, version)
        drawn, listed = page.locator("svg text").all_text_contents(), page.locator(".search td").all_text_contents()
        assert {*TITLES} <= set(listed) and {*TITLES[1:], "$y_2$"} <= set(drawn)
        page.get_by_role("searchbox").first.fill("<SCRIPT")
        page.get_by_role("button", name=TITLES[0]).click()
        assert (
            page.locator(".search tbody > tr").count() == 2 and TITLES[0] in page.locator(".opened .own").inner_text()
        )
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


def test_a_table_that_is_too_large_says_what_it_leaves_out(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.random((3_000, 2)), [random.bytes(40).hex() for _ in range(3_000)], ["a", "b"])
    fit = stratcore.stratify(rows, method="equal")
    fit.bootstrap(0)
    whole = fit.report(tmp_path / "whole.html").read_text()
    monkeypatch.setattr("stratcore.reports.page._TABLES_BYTES", 200_000)
    part = fit.report(tmp_path / "part.html").read_text()
    assert len(part) < len(whole) - 150_000 and "of 3,000 rows" in part and "of 3,000 rows" not in whole


def test_a_saved_plot_has_its_legend(mite, tmp_path):
    figure = stratcore.grow_tree(stratcore.dissimilarity(mite[0]), mite[1], leaves=3).plot()
    figure.savefig(tmp_path / "tree.png", dpi=50)
    pixels = imread(tmp_path / "tree.png")
    assert (
        len(pixels) > 50 * figure.get_figheight() + 20
        and (pixels[[0, -1]] == 1).all()
        and (pixels[:, [0, -1]] == 1).all()
    )


@pytest.mark.parametrize("kind", ["strata", "tree"])
def test_results_draw_themselves_in_a_notebook(cities, kind):
    result = (
        stratcore.stratify(cities)
        if kind == "strata"
        else stratcore.grow_tree(stratcore.dissimilarity(cities), cities, leaves=2)
    )
    assert ("Stratum 3" if kind == "strata" else "Leaf 2") in result.plot()._repr_svg_()
