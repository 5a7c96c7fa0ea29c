"""Reads as the command does, and follows the command that a refusal prints."""

import shlex
from dataclasses import dataclass

import stratcore
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.errors import AmbiguousError
from stratcore.flows.cli.arguments import parser
from stratcore.flows.commands import with_commands
from stratcore.flows.jobs import job_for
from stratcore.flows.reading import read_input
from stratcore.results.ingested_cases import ingested_dissimilarity
from stratcore.results.strata.inputs import ingested_criteria

PARSER = parser(["stratify", "tree"])


def job_of(line):
    options = vars(PARSER.parse_args(shlex.split(line)[1:]))
    return job_for(options.pop("command"), options)


@dataclass
class Read:
    job: object
    ingested: object
    question: str = ""

    @property
    def columns(self):
        return self.ingested.facts.columns

    @property
    def notes(self):
        return " ".join(self.ingested.facts.notes)

    def frame(self, role):
        return self.ingested.frame({"criteria": "input"}.get(role, role), self.columns[role])

    def strata(self):
        criteria = ingested_criteria(self.ingested)
        frame = self.frame("criteria").copy()
        frame[:] = criteria.values.T
        return stratcore.stratify(frame, minimize=self.columns["minimize"]).strata

    def dissimilarity(self):
        return ingested_dissimilarity(self.ingested, MeasureOptions.among(dict(self.job)))

    def tree(self):
        return stratcore.grow_tree(self.dissimilarity(), self.frame("predictors"), repeats=1)


def commands_in(message):
    return [line.strip() for line in message.splitlines() if line.startswith("  stratcore ")]


def read(flow, choice=0, **options):
    """With the question that was asked on the way, if any."""
    job = job_for(flow, options)
    try:
        return Read(job, read_input(job))
    except AmbiguousError as error:
        job = job_of(commands_in(question := with_commands(error, job))[choice])
        return Read(job, read_input(job), question)
