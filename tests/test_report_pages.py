"""What a page says in Chromium, beside the stored tables."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, command
from matplotlib.image import imread
from playwright.sync_api import expect
from test_reports import MITE, open_report

import stratcore
import stratcore.flows

# The rows that a search shows.
ROWS = "(box) => [...box.querySelectorAll(':scope > .scroll > table > tbody > tr:not(.opened)')].map((row) => [...row.cells].map((cell) => cell.textContent))"  # noqa: E501
NAMES = {"Alder Journal of Ecology": "Økologisk Årbog", "Oak Review of Geology": "Revista de Geología"}


@pytest.fixture(scope="module")
def versions(tmp_path_factory, prefect_server):
    folder, found = tmp_path_factory.mktemp("pages"), {}

    def publish(name, flow, **options):
        found[name] = stratcore.open_version(stratcore.flows.run(flow, name=name, store=folder, **options).path)

    for file in (ROOT / "data/office").glob("20*.csv"):
        pd.read_csv(file, dtype=str).replace(NAMES).to_csv(folder / file.name, index=False)
    rules = {"by": "source", "criteria": ["impact", "prestige", "articles"], "minimize": "articles", "bootstrap": 5}
    for year in (2025, 2026):
        publish("strata", "stratify", file=folder / f"{year}*", shares="15,35,50", missing="present", **rules)
    publish("tree", "tree", **MITE, min_leaf=1, leaves=40)
    publish("forest", "forest", response=MITE["response"], predictors=MITE["predictors"], trees=30)
    publish("compare", "compare", file=ROOT / "data/cities.csv", methods=["equal", "borda", "ng"])
    publish("assign", "assign", file=MITE["predictors"], model="tree")
    return found


def search_in(page, title):
    return page.get_by_role("region", name=title).locator(".search").first


def as_number(text):
    return float(text.replace(",", "").rstrip("%") or "nan")


def test_an_object_opens_to_what_is_stored(versions, browser):
    version = versions["strata"]
    strata, parts = version.table("strata").dropna(subset="stratum"), version.table("contributions")
    chosen = pd.concat([strata.groupby("stratum").sample(2, random_state=0), strata.dropna(subset="missing").head(1)])
    with browser() as page:
        open_report(page, version)
        box, lifts = search_in(page, "Find an object"), 0
        for row in chosen.itertuples():
            box.get_by_label("Group").select_option(row.group.partition(" - ")[2])
            box.get_by_role("searchbox").fill(row.issn[-9:].replace("-", ""))
            ((name, stratum, _, rank, score, key),) = box.evaluate(ROWS)
            assert (name, int(stratum), int(rank), key) == (row.label, row.stratum, row.rank, row.id)
            assert as_number(score) == pytest.approx(row.score, abs=1e-3)
            box.get_by_role("button", name=name).click()
            own = parts[(parts["id"] == row.id) & (parts["group"] == row.group)].set_index("criterion")
            for line in box.locator(".opened table").first.locator("tr").all()[1:]:
                criterion, value, _, _, adds, *_ = line.locator("td").all_text_contents()
                stored = own.loc[criterion, ["value", "contribution"]].tolist()
                assert [as_number(value), as_number(adds)] == pytest.approx(stored, abs=6e-4, nan_ok=True)
            for item in box.locator(".opened li").all_text_contents():
                criterion, value, side = re.fullmatch(r"(\w+) of (\S+) or (more|less) \(now .*\)", item).groups()
                needed, lifts = own["value"][criterion] + own["to_rise"][criterion], lifts + 1
                slack = (needed - as_number(value)) if side == "less" else (as_number(value) - needed)
                assert (side == "less") == (criterion == "articles") and -1e-9 < slack < (
                    1 if side == "less" else needed / 900
                )
        assert lifts > 4


def test_every_object_is_found_filtered_and_sorted_by_keyboard(versions, browser):
    strata = versions["strata"].table("strata")
    with browser() as page:
        open_report(page, versions["strata"])
        box = search_in(page, "Find an object")
        for typed, title in [("okologisk arbog", "Økologisk Årbog"), ("GEOLOGIA", "Revista de Geología")]:
            box.get_by_role("searchbox").fill(typed)
            assert {row[0] for row in box.evaluate(ROWS)} == {title}
        box.get_by_role("searchbox").fill("")
        for key in ["Tab", "ArrowDown", "ArrowDown", "Tab", "Tab", "Enter", "Enter"]:  # stratum 2, by name, reversed
            page.keyboard.press(key)
        box.get_by_role("button", name="Show all").press("Enter")
        expected = strata["label"][strata["stratum"] == 2].replace("Økologisk Årbog", "Ok").sort_values(ascending=False)
        assert [row[0].replace("Økologisk Årbog", "Ok") for row in box.evaluate(ROWS)] == expected.tolist()
        box.locator("td > button").first.press("Space")
        expect(box.locator(".opened")).to_contain_text("Its score of")


def test_every_mover_and_every_groups_boundaries_are_shown(versions, browser):
    version = versions["strata"]
    changes, edges = version.table("changes"), version.table("boundaries").query("group == '2026 - Geology'")
    with browser() as page:
        open_report(page, version)
        box = search_in(page, "What moved")
        box.get_by_role("button", name="Show all").click()
        assert len(box.evaluate(ROWS)) == len(changes) > 30
        box.get_by_role("searchbox").fill((gone := changes.query("change == 'left'").iloc[0])["issn"][:9])
        assert {row[0] for row in box.evaluate(ROWS)} == {gone["label"]}
        box.get_by_role("searchbox").fill("")
        box.get_by_label("Change").select_option("fell")
        box.get_by_label("Cause").select_option("the object's own data")
        expected = changes.query("change == 'fell' and cause == 'data'")["label"]
        assert sorted(row[0] for row in box.evaluate(ROWS)) == sorted(expected) != []
        (fold := page.locator("details", has_text="Geology").first).locator("summary").press("Enter")
        *_, scores, sizes = (row.locator("td").all_inner_texts() for row in fold.locator("tr").all())
        assert list(map(as_number, filter(None, scores[1:]))) == pytest.approx(
            edges["lower_boundary"][:2].tolist(), rel=6e-3
        )
        assert list(map(as_number, filter(None, sizes[1:]))) == edges["size"].tolist()


def test_close_values_keep_the_digits_that_part_them_and_a_gap_says_how_it_counted(browser, tmp_path):
    table = pd.DataFrame({"x": np.linspace(100, 100.09, 30), "y": np.random.default_rng(0).random(30)})
    table.loc[3, "y"] = np.nan
    fit = stratcore.stratify(table.rename("o{}".format), missing="worst")
    with browser() as page:
        page.goto(fit.report(tmp_path / "r.html").as_uri())
        box, edges = search_in(page, "Find an object"), 0
        for at in range(30):
            box.get_by_role("button", name=f"o{at}", exact=True).click()
        for opened in box.locator(".opened").all():
            cells = opened.locator("table").first.locator("tr").nth(1).locator("td").all_text_contents()
            if len(cells) == 6 and cells[5]:
                assert as_number(cells[5]) <= as_number(cells[1]) + 1e-4
                edges += 1
        assert edges > 10 and box.get_by_text("Given the worst value for its missing 'y'").count() == 1
        assert "100 (100 to 100)" not in page.content()


def meets(rule, predictors):
    """The cases that a merged rule describes, read from its words."""
    kept, named = pd.Series(True, predictors.index), []
    for part in rule.split(" and "):
        if found := re.fullmatch(r"\(?(\w+) is (.+?)\)?", part):
            name, own = found[1], predictors[found[1]].isin(re.split(", | or ", found[2]))
        else:
            low, name, sign, bound = re.fullmatch(r"(?:(\S+) < )?(\w+) ([≤>]) (\S+)", part).groups()
            own = ((predictors[name] > float(bound)) == (sign == ">")) & (predictors[name] > float(low or "-inf"))
        kept, named = kept & own, [*named, name]
    assert len(named) == len(set(named))
    return set(kept.index[kept])


def test_each_leaf_shows_its_stored_members_under_a_rule_that_selects_them(versions, browser, mite):
    leaves = versions["tree"].table("leaves").set_index("id")["leaf"]
    means, ties = mite[0].groupby(leaves).mean(), 0
    with browser() as page:
        open_report(page, versions["tree"])
        drawn = [
            text for text in page.locator("figure[data-name=tree] text").all_text_contents() if text.startswith("Leaf ")
        ]
        folds = (
            page.get_by_role("region", name="The leaves")
            .locator("details")
            .evaluate_all(
                "(all) => all.map((own) => [own.firstChild.textContent, own.textContent, [...own.querySelectorAll('td')].map((c) => c.textContent)])"  # noqa: E501
            )
        )
        assert len(drawn) == len(folds) == leaves.max() > 30
        for title, text, cells in folds:
            leaf, rule = re.fullmatch(r"Leaf (\d+), \d+ cases?: (.*)", title).groups()
            members = set(re.split(", | and ", re.search(r"typical first: (.*)\.", text)[1]))
            assert members == set(leaves.index[leaves == int(leaf)]) == meets(rule, mite[1])
            species, here, elsewhere = cells[:3]
            expected = means[species][int(leaf)], mite[0][species][leaves != int(leaf)].mean()
            assert (as_number(here), as_number(elsewhere)) == pytest.approx(expected, rel=6e-3) and expected[
                0
            ] > expected[1]
            ties += "would do as well with" in text
        assert ties > 5


def test_a_tied_predictor_is_named_in_the_answer_and_the_drawing(mite, tmp_path):
    tree = stratcore.grow_tree(stratcore.dissimilarity(mite[0]), mite[1].assign(dry=-mite[1]["WatrCont"]), leaves=2)
    other = ({"dry", "WatrCont"} - {tree.nodes["predictor"][0]}).pop()
    page = tree.report(tmp_path / "r.html").read_text()
    assert f"({other} would do as well)" in page and f"ties: {other}" in tree.plot()._repr_svg_()


def test_every_report_fits_a_phone_and_prints_whole(versions, browser):
    with browser() as page:
        page.set_viewport_size({"width": 390, "height": 800})
        for name, version in versions.items():
            open_report(page, version)
            page.evaluate("document.querySelector('td > button')?.click(); dispatchEvent(new Event('beforeprint'))")
            assert page.evaluate("document.documentElement.scrollWidth") == 390, name
            assert page.locator("details:not([open])").count() == 0 and page.locator("h2").last.inner_text() == "Method"
            assert 1 <= len(re.findall(r"\.( |$)", page.locator(".finding").inner_text())) <= 3, name


def test_a_figure_is_saved_as_svg_and_png(versions, browser, tmp_path):
    with browser() as page:
        open_report(page, versions["forest"])
        for form in ("SVG", "PNG"):
            with page.expect_download() as download:
                page.get_by_role("button", name=f"Save as {form}").first.click()
            shutil.copy(download.value.path(), tmp_path / download.value.suggested_filename)
    width = float(re.search(r'width="([\d.]+)pt', svg := (tmp_path / "turnover.svg").read_text())[1])
    pixels = imread(tmp_path / "turnover.png")
    assert "WatrCont" in svg and pixels.shape[1] == round(width / 72 * 300) and 0.5 < np.mean(pixels == 1) < 0.99


def test_a_released_version_is_shown_in_todays_form_and_stays_as_it_is(browser, tmp_path):
    shutil.copytree(ROOT / "tests/stores/format-1", tmp_path / "store", symlinks=True)
    for name in ("cities", "mite"):
        assert not command("export", name, "--to", f"{name}.html", cwd=tmp_path).returncode
        assert not stratcore.open_version(tmp_path / "store" / name).faults()
    stratum = stratcore.open_version(tmp_path / "store/cities").table("strata").set_index("id")["stratum"]["Peking"]
    with browser() as page:
        page.goto((tmp_path / "cities.html").as_uri())
        page.get_by_role("button", name="Peking").click()
        expect(page.locator(".opened")).to_contain_text(f"Stratum {stratum - 1} takes a score of")
        page.goto((tmp_path / "mite.html").as_uri())
        expect(page.get_by_role("region", name="The leaves")).to_contain_text("Members, the most typical first")
