"""The command line's grammar. Flags are made from the job models."""

import argparse
from collections.abc import Container
from typing import Annotated, Any, Literal, get_args, get_origin

from stratcore.dissimilarities.options import MeasureOptions
from stratcore.flows.jobs import JOBS, Job
from stratcore.tables.options import GroupedSource, OwnRules, TreeSource

_EXAMPLES = {
    "inspect": "inspect data/economics_journals.csv",
    "stratify": "stratify data/cities.csv --criteria housing --criteria food --normalize none",
    "tree": "tree --response data/mite_species.csv --predictors data/mite_environment.csv",
    "forest": "forest --response data/mite_species.csv --predictors data/mite_environment.csv",
    "permanova": "permanova --response data/mite_species.csv --predictors data/mite_environment.csv --terms Topo",
    "compare": "compare data/cities.csv",
    "experiment": "experiment --vary thickness --draws 5",
    "assign": "assign new_cities.csv --model cities",
    "run": "run data/jobs.toml",
    "serve": "serve data/jobs.toml",
    "pages": "pages data/jobs.toml",
    "rerun": "rerun store/cities/v0001",
    "versions": "versions cities --verify",
    "diff": "diff cities v0001 v0002",
    "export": "export cities --to cities.xlsx",
    "explain": "explain cities Moscow",
}
_METAVARS = {
    **dict.fromkeys(
        ["id", "by", "criteria", "minimize", "use", "ignore", "columns", "categorical", "weight", "block", "permanova"],
        "COL",
    ),
    **dict.fromkeys(["response", "distances", "predictors", "costs", "matrix_ids", "phylogeny", "taxonomy"], "FILE"),
    **dict.fromkeys(["ordered", "allowed", "examples"], "COL=A,B,C"),
    **dict.fromkeys(["exclude", "keep"], "ID"),
    **dict.fromkeys(["join", "overrides", "export"], "FILE"),
    **dict.fromkeys(["shares", "boundaries"], "N,N"),
    **dict.fromkeys(["coordinates", "share_of"], "COL"),
    "where": "CONDITION",
    "join_on": "OURS=THEIRS",
    "pillars": "HEADING=A,B",
    "pillar_weights": "HEADING=N",
    "previous": "VERSION",
    "terms": "TERM",
    "channels": "FIRST:LAST",
    "na": "CODE",
    "store": "DIR",
    "dask": "ADDRESS",
}
_READING = {*GroupedSource.model_fields, *TreeSource.model_fields} - {
    *OwnRules.model_fields,
    *MeasureOptions.model_fields,
}
_READING |= {"metric", "channels", "phylogeny", "taxonomy", "minimize", "examples", "pillars", "min_value", "max_value"}


def _add_flags(parser: argparse.ArgumentParser, jobs: list[type[Job]], only: Container[str] | None = None) -> None:
    """Under headings, by purpose. Values stay text: the model converts and checks them."""
    places = {key: (job, title) for job in jobs for title, keys in job.by_purpose().items() for key in keys}
    places = {key: place for key, place in places.items() if key != "rerun" and (only is None or key in only)}
    groups = {title: parser.add_argument_group(title) for title in dict.fromkeys(title for _, title in places.values())}
    for key, (job, title) in places.items():
        add = groups[title].add_argument
        field = job.model_fields[key]
        kind, about = field.annotation, job.help_for(key).replace("%", "%%")
        flag = "--" + key.replace("_", "-")
        if key == "file":
            add(key, nargs="?" if len(jobs) > 1 else None, metavar="FILE", help=about)
        elif kind is bool:
            add(flag, action=argparse.BooleanOptionalAction, help=about)
        else:
            repeats = get_origin(kind) in (list, dict)
            item: Any = get_args(kind)[0] if get_origin(kind) is list else kind
            about += f" One of: {', '.join(get_args(item))}." if get_origin(item) is Literal else ""
            about += " Repeat for several." if repeats else f" Default: {field.default}." if field.default else ""
            named = item is str or get_origin(item) in (Literal, Annotated)
            metavar = _METAVARS.get(key, "COL=N" if get_origin(kind) is dict else "NAME" if named else "N")
            add(flag, action="append" if repeats or key == "id" else "store", metavar=metavar, help=about)


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # too slow to load for every command

        print(f"stratcore {version('stratcore')}")
        parser.exit()


def parser(wanted: list[str]) -> argparse.ArgumentParser:
    """Only the `wanted` commands get their flags, since listing the methods or measures loads them."""
    examples = "examples:\n" + "\n".join(f"  stratcore {example}" for example in _EXAMPLES.values())
    formatter = argparse.RawDescriptionHelpFormatter
    about = "Stratify objects by several criteria, or explain dissimilarities by trees, forests and tests."
    main = argparse.ArgumentParser("stratcore", description=about, epilog=examples, formatter_class=formatter)
    main.add_argument("--version", action=_ShowVersion, nargs=0, default=argparse.SUPPRESS, help="Show the version.")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, usage: str, logs: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=about,
            description=about,
            usage=f"stratcore {name} {usage}".rstrip() + " [options]",
            epilog=f"example:\n  stratcore {_EXAMPLES[name]}",
            formatter_class=formatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if logs:
            sub.add_argument("--verbose", action="store_true", help="Show Prefect's logs.")
        return sub

    tree_inputs = "(--response FILE | --distances FILE) --predictors FILE"
    usages = {"stratify": "FILE", **dict.fromkeys(["tree", "forest", "permanova"], tree_inputs), "experiment": ""}
    usages |= {"assign": "FILE --model NAME"}
    for name, usage in (usages | {"compare": f"(FILE | {tree_inputs})"}).items():
        jobs = [job for flow, job in JOBS.items() if flow.startswith(name)]
        both = "Compare every method on a table, or a tree with its baselines."
        sub = command(name, both if len(jobs) > 1 else str(jobs[0].__doc__), usage)
        if name in wanted:
            _add_flags(sub, jobs)
    inspect = command("inspect", "Show how a file would be read, and a command to start from.", "FILE", logs=False)
    if "inspect" in wanted:
        _add_flags(inspect, [JOBS["stratify"], JOBS["tree"]], _READING)

    run = command("run", "Run the jobs of a file once.", "JOBS.toml")
    run.add_argument("jobs", metavar="JOBS.toml")
    run.add_argument("--job", action="append", default=[], metavar="NAME", help="Run only this job. Repeatable.")
    serve = command("serve", "Serve the Prefect UI, and run jobs on their schedules and from its forms.", "[JOBS.toml]")
    serve.add_argument("jobs", nargs="?", default=None, metavar="JOBS.toml")
    serve.add_argument("--port", type=int, default=4200, help="Port of the server, on loopback. Default: 4200.")
    serve.add_argument("--limit", type=int, default=2, help="Most runs at once. Default: 2.")
    about = "Register for this pool's workers on your own server, and exit."
    serve.add_argument("--work-pool", default=None, metavar="NAME", help=about)
    pages = command(
        "pages", "Serve the results pages alone, beside a team's Prefect server.", "[JOBS.toml]", logs=False
    )
    pages.add_argument("jobs", nargs="?", default=None, metavar="JOBS.toml")
    pages.add_argument("--port", type=int, default=4201, help="Port of the pages, on loopback. Default: 4201.")
    pages.add_argument("--store", default="", metavar="DIR", help="Show this store, in place of the jobs'.")
    rerun = command("rerun", "Run a stored version again from its stored input, and compare the tables.", "VERSION")
    rerun.add_argument("version", metavar="VERSION", help="A path such as store/cities/v0001.")
    rerun.add_argument("--name", default="", help="Name to publish under. Default: the version's, with -rerun.")
    for sub in (run, serve, rerun):
        sub.add_argument("--store", default="", metavar="DIR", help="Publish here, in place of the usual store.")

    versions = command("versions", "List, verify, promote, roll back or prune versions.", "[NAME]", logs=False)
    versions.add_argument("name", nargs="?", default="", metavar="NAME")
    action = versions.add_mutually_exclusive_group()
    action.add_argument("--verify", action="store_true", default=False, help="Check every file's checksum.")
    action.add_argument("--promote", default="", metavar="VERSION", help="Make this version latest.")
    action.add_argument("--rollback", action="store_true", default=False, help="Make the version before latest latest.")
    action.add_argument("--prune", type=int, default=None, metavar="N", help="Keep only the newest N, and latest.")
    about = "Compare two versions: by default, latest and the one before."
    diff = command("diff", about, "(NAME [OLD [NEW]] | PATH PATH)", logs=False)
    diff.add_argument("versions", nargs="+", metavar="NAME_OR_VERSION")
    diff.add_argument("--output", default="", metavar="DIR", help="Also write the tables of changes here, as Parquet.")
    stored = "A name in the store, NAME/v0002, or a path."
    export = command("export", "Write a version as a workbook, as CSV or as a report.", "NAME --to FILE", logs=False)
    export.add_argument("name", metavar="NAME", help=stored)
    export.add_argument("--to", required=True, metavar="FILE", help="An .xlsx file, a .csv for one sheet, or .html.")
    export.add_argument(
        "--sheet", default="", metavar="NAME", help="Only this sheet. For CSV, the default is the first."
    )
    about = "List the changes from this version, such as v0001. Default: the one before."
    export.add_argument("--since", default="", metavar="VERSION", help=about)
    explain = command("explain", "Show why one object has its stratum, and what would lift it.", "NAME ID", logs=False)
    explain.add_argument("name", metavar="NAME", help=stored)
    explain.add_argument("wanted", metavar="ID", help="The object's ID, title or ISSN.")
    explain.add_argument("--group", default="", metavar="NAME", help="Only in this group.")
    explain.add_argument("--to", default="", metavar="FILE", help="Also write the page to this .html file.")
    for sub in (versions, diff, export, explain):
        sub.add_argument("--store", default="store", metavar="DIR", help="Default: store.")
    return main
