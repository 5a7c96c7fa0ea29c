"""The `stratcore` command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stratcore.errors import FIXABLE, AmbiguousError, InputError, explained, suggestion
from stratcore.flows.cli.arguments import parser
from stratcore.flows.cli.terminal import clear_progress, progress, say
from stratcore.flows.jobs import JOBS, Job, Outcome, job_for
from stratcore.flows.loading import load_flows
from stratcore.flows.serving.handover import end_now, hand_over


def _give_up(message: str) -> None:
    """From another thread, in the middle of any work. A draft is safe to abandon."""
    say("\n" * sys.stderr.isatty() + message, sys.stderr)
    end_now(1)


def _read_ahead(job: Job) -> str:
    from stratcore.flows.commands import with_commands
    from stratcore.flows.reading import read_ahead

    try:
        return read_ahead(job)
    except AmbiguousError as error:
        raise InputError(with_commands(error, job)) from None


def _run_all(jobs: list[Job], read_ahead: bool = False) -> list[Outcome | InputError]:
    from stratcore.flows.serving.connection import run_jobs

    outcomes: list[Outcome | InputError] = []
    told = {""}

    def tell(reading: str) -> None:
        if reading not in told:
            clear_progress()
            say(reading)
            told.add(reading)

    def meanwhile() -> None:
        if read_ahead:
            tell(_read_ahead(jobs[0]))
        load_flows(jobs)

    with progress() as show:
        for number, outcome in enumerate(run_jobs(jobs, show, _give_up, meanwhile, tell)):
            show("")
            told.intersection_update({""})
            outcomes.append(outcome)
            if isinstance(outcome, InputError):
                say(f"{jobs[number].published_as}: " * (len(jobs) > 1) + str(outcome), sys.stderr)
            else:
                say(_summary(outcome) + "\n" * (number + 1 < len(jobs)))
    return outcomes


def _summary(outcome: Outcome) -> str:
    from stratcore.reports.text import as_plain_text
    from stratcore.results.reporting import report_on
    from stratcore.store.versions import open_version

    version = open_version(outcome.path)
    shown = outcome.path
    if isinstance(shown, Path) and shown.is_relative_to(Path.cwd()):
        shown = shown.relative_to(Path.cwd())
    endings = {
        "published": f"Published: {shown}",
        "held": f"Held for review: {shown}",
        "unchanged": f"Input, options and code are unchanged, so no new version was published: {shown}",
    }
    return f"{as_plain_text(report_on(version))}\n\n{endings[outcome.status]}\nReport: {shown / 'report.html'}"


def _run(jobs: str, job: list[str], store: str) -> list[Outcome | InputError]:
    from stratcore.flows.serving.job_files import read_job_file

    by_name = {entry.job.name: entry.job for entry in read_job_file(Path(jobs), store, with_timing=False)}
    for name in job:
        if name not in by_name:
            raise InputError(f"{jobs} has no job {name!r}. {suggestion(name, by_name)}")
    return _run_all([by_name[name] for name in job or by_name])


def _serve(jobs: str | None, store: str, port: int, limit: int, work_pool: str | None) -> None:
    from stratcore.flows.serving.service import serve

    serve(Path(jobs) if jobs else None, store, port, max(1, limit), work_pool, _carry_out)


def _pages(jobs: str | None, store: str, port: int) -> None:
    from stratcore.flows.serving.service import serve_pages

    serve_pages(Path(jobs) if jobs else None, store, port)


def _rerun(version: str, name: str, store: str) -> list[Outcome | InputError]:
    from stratcore.results.changes import differing_tables
    from stratcore.results.kind import kind_with_model
    from stratcore.store.versions import open_version

    stored = open_version(version)
    kind_with_model(stored)
    where = {"name": name or f"{stored.manifest['name'][:70]}-rerun", "store": store or stored.path.parent.parent}
    job = JOBS[stored.manifest["prefect"]["flow"]].among(stored.manifest["options"] | where | {"rerun": stored.path})
    (outcome,) = _run_all([job])
    if isinstance(outcome, Outcome):
        if differing := differing_tables(stored, open_version(outcome.path)):
            raise InputError(
                f"These tables differ from the stored ones: {', '.join(differing)}. Compare the manifests' packages."
            )
        say("Every result table is the same as the stored one.")
    return [outcome]


def _command(name: str) -> Callable[..., Any]:
    if name in JOBS:
        return lambda **options: _run_all([job_for(name, options)], read_ahead=True)
    if name == "inspect":
        from stratcore.flows.cli.inspecting import inspect

        return inspect
    if name in ("versions", "diff", "export", "explain"):
        from stratcore.flows.cli import store_commands

        return getattr(store_commands, name)
    commands: dict[str, Callable[..., Any]] = {"run": _run, "serve": _serve, "pages": _pages, "rerun": _rerun}
    return commands[name]


def _carry_out(options: dict[str, Any], may_hand_over: bool = False) -> int:
    """Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # imports make millions of lasting objects, and collecting them costs seconds
    try:
        if may_hand_over and (status := hand_over(options)) is not None:
            return status
        outcomes = _command(options.pop("command"))(**options) or []
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except FIXABLE as error:
        say(explained(error), sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        gc.freeze()
    return any(isinstance(outcome, InputError) for outcome in outcomes)


def main() -> None:
    options = vars(parser(sys.argv[1:2]).parse_args())
    if not options.pop("verbose", False):
        os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
    sys.exit(_carry_out(options, may_hand_over=options["command"] in (*JOBS, "run", "rerun")))
