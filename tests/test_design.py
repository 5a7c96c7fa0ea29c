"""The rules of docs/architecture.md that can be read off the source."""

import ast

import pytest
from conftest import ROOT

from stratcore.dissimilarities.measure import MEASURES, Measure
from stratcore.strata.method import METHODS, Method

LAYERS = ["dissimilarities", "tables", "strata", "trees", "store", "reports", "results", "api", "tasks", "flows"]
PUBLISHED = (
    "artifacts",
    "blocks",
    "cache_policies",
    "client",
    "context",
    "exceptions",
    "runtime",
    "settings",
    "states",
)


def imports():
    for path in [path for folder in ("stratcore", "tasks", "flows") for path in (ROOT / folder).rglob("*.py")]:
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("stratcore.")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import) and name != "__init__":
                yield name, node.module if isinstance(node, ast.ImportFrom) else node.names[0].name


def layer(name):
    top = name.partition(".")[0]
    return LAYERS.index(top) if top in LAYERS else -1


def test_imports_point_down():
    ours = [(name, module.removeprefix("stratcore.")) for name, module in imports() if module.startswith("stratcore.")]
    assert len(ours) > 300 and [(name, module) for name, module in ours if layer(module) > layer(name)] == []


def test_prefects_internals_are_used_in_one_module():
    allowed = ("prefect", "prefect.events", "prefect.variables")
    users = {
        name
        for name, module in imports()
        if module.startswith("prefect") and module not in allowed and module.split(".")[1] not in PUBLISHED
    }
    assert users == {"flows.serving.internals"}


def test_an_entry_cannot_be_named_without_being_wired():
    with pytest.raises(TypeError, match="needs either"):
        Method("new", "nothing")
    with pytest.raises(TypeError, match="needs a"):
        Measure("new", "nothing", "numbers")


@pytest.mark.parametrize(("registry", "page"), [(METHODS, "choosing.md"), (MEASURES, "dissimilarities.md")])
def test_the_manual_defines_every_entry(registry, page):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in registry.by_name if f"`{name}`" not in text] == []
