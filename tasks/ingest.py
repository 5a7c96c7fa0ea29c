"""The task that reads a job's input, stores it in the draft, and hands on what was stored."""

from collections.abc import Callable

from stratcore.errors import TransientError
from stratcore.store.drafts import Draft
from stratcore.store.inputs import read_inputs, write_inputs
from stratcore.tables.ingested import Ingested
from stratcore.tasks.steps import Watcher, step, watcher


def _ingest(read: Callable[[], Ingested], draft: Draft) -> Ingested:
    """Read the input into Parquet. Later stages see that Parquet, as a rerun will."""
    facts = (ingested := read()).facts
    watcher.get(Watcher()).tell(facts.reading)
    write_inputs(draft, ingested)
    del ingested  # so that the input is not held twice
    return read_inputs(draft.as_version(vars(facts)), draft.path)


ingest = step(
    "ingest",
    _ingest,
    lambda done: done.facts.reading or "Read the stored input.",
    retries=3,
    retry_delay_seconds=[1, 4, 15],
    retry_condition_fn=lambda task, run, state: isinstance(state.data, TransientError),
)
