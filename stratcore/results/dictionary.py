"""Prints the data dictionary: `python -m stratcore.results.dictionary > docs/data-dictionary.md`."""

from stratcore.results.kind import KINDS
from stratcore.results.schemas import NOTES, VALIDATION
from stratcore.store.schema import VERSION, Schema

_INTRODUCTION = """# Data dictionary

Generated from the declarations in `stratcore/results/` by `python -m stratcore.results.dictionary`.

A version holds every table of its kind, with these columns and types, even when one has no rows.
Every table starts with `version` ({kind}): {about}

The input tables (`input`, or `response` and `predictors`, with `distances` and `costs` where given) have
`id`, `file` and `row`, then the columns that the job used. A microbiome's `response_cells`, `phylogeny` and
`taxonomy` are described in [Files](files.md). A column of yours that is called `version`,
`id`, `group`, `label`, `quartile`, `file` or `row` is stored as `input_` and that name.

A stratification's `input` may also have `_issn`, and `_excluded` with the reason. Some options add tables:

- `unjoined` has a row for each `problem` of `--join`: an object that is `unmatched`, `ambiguous` or `shared`,
  with its `id`, `label` and `key`; or an `unused` row. `joined_file` and `joined_rows` point into the joined file.
- `decisions`, `previous_strata` and `previous_boundaries` hold what the run took from `--overrides` and from the
  previous version, so that it can be rerun.
"""


def data_dictionary() -> str:
    lines = [_INTRODUCTION.format(kind=VERSION[1], about=VERSION[2].lower())]
    described = set()
    sections: dict[str, tuple[Schema, ...]] = {"every flow": (VALIDATION, NOTES)}
    for kind in sorted(KINDS, key=lambda kind: not kind.change_tables):
        sections[kind.name] = kind.tables + kind.change_tables
    for title, schemas in sections.items():
        lines += [f"## Tables of {title}", ""]
        for schema in schemas:
            lines += [f"### {schema.name}.parquet", "", "As above." if schema in described else schema.about, ""]
            if schema not in described:
                lines += ["| Column | Type | Meaning |", "|---|---|---|"]
                lines += [*(f"| `{name}` | {held} | {about} |" for name, held, about in schema.columns), ""]
            described.add(schema)
    return "\n".join(lines)


if __name__ == "__main__":
    print(data_dictionary(), end="")
