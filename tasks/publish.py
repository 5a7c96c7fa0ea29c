"""The tasks that write a result into the draft, and publish it."""

from collections.abc import Callable

from stratcore.results import exporting, publishing
from stratcore.results.kind import Output
from stratcore.store.drafts import Draft
from stratcore.tasks.steps import step


def _evaluate(output: Callable[[], Output], reading_notes: list[str], draft: Draft) -> None:
    """Make the result's tables."""
    publishing.write_output(draft, output(), reading_notes)


evaluate = step("evaluate", _evaluate, lambda _: "Wrote the tables")
publish = step("publish", publishing.publish, lambda done: f"Stored {done[0].path}")
export = step("export", exporting.export, lambda path: f"Wrote {path}")
