"""The command that shows how a file would be read, without a run."""

from typing import Any

import pandas as pd

from stratcore.errors import AmbiguousError, InputError, counted
from stratcore.flows.cli.terminal import say
from stratcore.flows.commands import command_for, with_commands
from stratcore.flows.jobs import Job, StratifyJob, TreeJob
from stratcore.flows.reading import from_files, settled
from stratcore.reports import blocks
from stratcore.reports.text import blocks_as_plain_text
from stratcore.tables.ingested import Facts, Ingested, sampled
from stratcore.tables.inspection import columns_of, in_brief, likely_use
from stratcore.tables.joins import predictor_key
from stratcore.tables.matrices import read_id_list, read_matrix
from stratcore.tables.options import ReadOptions
from stratcore.tables.reading import open_tables
from stratcore.tables.responses import read_response
from stratcore.tables.tree_inputs import predictor_names, response_in_words

_OTHER_USES = "To see it as a tree's response add --predictors FILE, or as a tree's predictors add --response FILE."


def _job(file: str, options: dict[str, Any]) -> Job:
    """The options say what the file is for, or else its content does."""
    inputs = options.keys() & {"response", "distances", "predictors"}
    if not (file or inputs):
        raise InputError("Name the file to inspect.")
    if options.keys() - StratifyJob.model_fields.keys():
        role = "predictors" if inputs - {"predictors"} else "response"
        if file and options.get(role):
            raise InputError("FILE has no role left, beside the files that the options name. Remove it.")
        use = likely_use(file, ReadOptions.given(options)) if file and role == "response" else {}
        use = use if "distances" in use else {role: file} if file else {}
        return TreeJob.checked(**use | options)
    chosen = options.keys() - TreeJob.model_fields.keys()
    use = {"file": file} if chosen else likely_use(file, ReadOptions.given(options))
    return (StratifyJob if "file" in use else TreeJob).checked(**use | options)


def _lacks(job: Job) -> dict[str, str]:
    """The input that a tree would still need, as a word to replace."""
    if not isinstance(job, TreeJob) or (job.predictors and job.main_input) or job.predictors_sheet:
        return {}
    if not job.main_input:
        return {"response": "RESPONSE"}
    return {} if job.response and (job.columns or job.use) else {"predictors": "PREDICTORS"}


def _one_input(job: TreeJob) -> Ingested:
    """Read it as far as it can be read alone."""
    facts = Facts()
    if job.distances:
        ids = read_id_list(job.matrix_ids, job) if job.matrix_ids else None
        matrix = read_matrix(job.distances, job, ids)
        facts.inputs, cases = [matrix.reading], counted(len(matrix.ids), "case")
        facts.reading = f"Read as a matrix of {cases} {sampled(list(matrix.ids))}."
        return Ingested(facts)
    table = open_tables(job.response or job.predictors, job, job.measure.reads in ("states", "series"))[0]
    if job.response:
        frame = read_response(table, job, None, None, pd.Index([], dtype="str")).frame
        facts.reading = f"Read as {response_in_words(len(frame), list(frame.columns), job)}."
        facts.notes += ["A run tells by the predictors' IDs whether the cases are rows or columns."] * (
            table.reading["layout"] in ("wide", "transposed")
        )
    else:
        names = predictor_names(table, job, key := predictor_key(table, job.id), facts.notes)
        counts = f"{counted(len(table), 'case')} by {counted(len(names), 'predictor')}"
        facts.reading = f"Read as {counts} {sampled(names)}, ID {key}."
    facts.record([table], "")
    return Ingested(facts, opened=[table])


def _read(job: Job) -> Ingested:
    """One file may hold both of a tree's tables."""
    if not (isinstance(job, TreeJob) and _lacks(job)):
        return from_files(job)
    try:
        ingested = from_files(job)
        return ingested if ingested.facts.columns["predictors"] else _one_input(job)
    except InputError as error:
        if isinstance(error, AmbiguousError) and error.choices[0][1].keys() & {"weight", "sheet"}:
            raise
        return _one_input(job)


def inspect(file: str = "", **options: Any) -> None:
    job = _job(file, options)
    ingested, changes, question = settled(job, _read)
    facts = ingested.facts
    parts: list[blocks.Block] = []
    for table in ingested.opened:
        columns = columns_of(table)
        answers = [f"{how} --{key}" for key in changes for how in ("named by", "not among")]
        columns["Why"] = columns["Why"].mask(columns["Why"].isin(answers), "by the first answer below")
        parts += [in_brief(table.reading), blocks.Table(columns, most=len(columns))]
    matrices = [
        entry for entry in facts.inputs if entry.get("role", "distances") in ("distances", "phylogeny", "taxonomy")
    ]
    parts += map(in_brief, matrices)
    more = len(facts.inputs) - len(ingested.opened) - len(matrices)
    parts += [f"{counted(more, 'more file')} would be read too."] * (bool(ingested.opened) and more > 0)
    say(blocks_as_plain_text([*parts, facts.notes]))
    wanting = {} if "predictors" in ingested.tables else _lacks(job)
    job = job.model_copy(update=wanting)
    if question:
        say(f"\nA run would stop and ask. The roles above follow its first answer.\n{with_commands(question, job)}")
    say(f"\n{facts.reading}\nTo start from:\n  {command_for(job, changes)}")
    if isinstance(job, StratifyJob) and "export" not in facts.inputs[0]:
        say(_OTHER_USES)
