"""Draws the README's pictures of the reports, from the tables in data/."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import stratcore

HERE = Path(__file__).parent
DATA = HERE.parent.parent / "data"

journals = stratcore.read_table(DATA / "economics_journals.csv")[["citations", "subscriptions", "pages"]]
mites = stratcore.dissimilarity(stratcore.read_table(DATA / "mite_species.csv"), "hellinger")
results = {
    "strata": stratcore.stratify(journals),
    "tree": stratcore.grow_tree(mites, stratcore.read_table(DATA / "mite_environment.csv"), leaves=3),
    "comparison": stratcore.compare_methods(journals),
}
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 720, "height": 900})
    for name, result in results.items():
        page.goto(result.report(Path(folder) / f"{name}.html").as_uri())
        if name == "strata":
            page.get_by_role("searchbox").first.fill("kyklos")
            page.get_by_role("button", name="Kyklos").click()
        page.screenshot(path=HERE / f"{name}.png")
