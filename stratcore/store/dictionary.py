"""Prints the data dictionary: `python -m stratcore.store.dictionary > docs/data-dictionary.md`."""

from stratcore.store.schemas import BY_KIND, VERSION

_INTRODUCTION = """# Data dictionary

Generated from `stratcore/store/schemas.py` by `python -m stratcore.store.dictionary`.

A version holds every table of its kind, with these columns and types, even when one has no rows.
Every table starts with `version` ({kind}): {about}

The input tables (`input`, or `response` and `predictors`, with `distances` and `costs` where given) have
`id`, `file` and `row`, then the columns that the job used. A column of yours that is called `version`,
`id`, `group`, `label`, `quartile`, `file` or `row` is stored as `input_` and that name.
"""


def data_dictionary() -> str:
    lines = [_INTRODUCTION.format(kind=VERSION[1], about=VERSION[2].lower())]
    described = set()
    for kind, schemas in BY_KIND.items():
        lines += [f"## Tables of {kind}", ""]
        for schema in schemas:
            lines += [f"### {schema.name}.parquet", "", "As above." if schema in described else schema.about, ""]
            if schema not in described:
                lines += ["| Column | Type | Meaning |", "|---|---|---|"]
                lines += [*(f"| `{name}` | {kind} | {about} |" for name, kind, about in schema.columns), ""]
            described.add(schema)
    return "\n".join(lines)


if __name__ == "__main__":
    print(data_dictionary(), end="")
