"""BIOM tables, Newick trees and taxonomies. A QIIME 2 artifact is unpacked before it gets here."""

import io
import json
import re
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.dissimilarities.counts import Counts, tidy
from stratcore.errors import InputError, listed
from stratcore.frames import check_unique
from stratcore.tables.limits import MOST_CELLS, check_size
from stratcore.tables.sources import Source

_HDF5 = b"\x89HDF\r\n\x1a\n"


def _library(module: str, source: Source) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f'{source.name} needs the extra for microbiomes. Run: pip install ".[microbiome]" in the checkout.'
        ) from None


def is_biom(source: Source) -> bool:
    data = source.data
    return data.startswith(_HDF5) or bool(re.match(rb"\s*\{", data[:100]) and b"Biological Observation Matrix" in data)


def _from_hdf5(source: Source) -> tuple[Any, list[str], list[str], list[Any]]:
    with _library("h5py", source).File(io.BytesIO(source.data)) as file:
        parts = [file[f"sample/matrix/{name}"] for name in ("data", "indices", "indptr")]
        names, taxa = (
            [file[f"{axis}/ids"] for axis in ("sample", "observation")],
            file.get("observation/metadata/taxonomy"),
        )
        if any(own.external or own.is_virtual for own in [*parts, *names, *[taxa] * (taxa is not None)]):
            raise ValueError("it points to other files")
        check_size(
            source.name,
            sum(own.nbytes for own in parts)
            + 50 * sum(own.size for own in names if own)
            + (50 * taxa.size if taxa else 0),
        )
        samples, features = (own.asstr("utf-8")[:].tolist() for own in names)
        matrix = sparse.csr_array(tuple(own[:] for own in parts), (len(samples), len(features)))
        matrix.check_format()
        return matrix, samples, features, taxa.asstr("utf-8")[:].tolist() if taxa else []


def _from_json(source: Source) -> tuple[Any, list[str], list[str], list[Any]]:
    table = json.loads(source.data)
    samples, features = ([str(own["id"]) for own in table[axis]] for axis in ("columns", "rows"))
    cells, taxa = np.array(table["data"], float), [(own.get("metadata") or {}).get("taxonomy") for own in table["rows"]]
    if table["matrix_type"] == "dense":
        return cells.reshape(len(features), len(samples)).T, samples, features, taxa
    feature, sample, value = cells.reshape(-1, 3).T
    return (
        sparse.coo_array((value, (sample.astype(int), feature.astype(int))), (len(samples), len(features))),
        samples,
        features,
        taxa,
    )


def read_biom(source: Source) -> tuple[Counts, pd.Series]:
    """The counts, a row for each sample, and any lineages that the file gives its features."""
    try:
        matrix, samples, features, taxa = (_from_hdf5 if source.data.startswith(_HDF5) else _from_json)(source)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source.name} is not a whole BIOM table ({error}). Export it again.") from None
    counts = Counts(tidy(matrix), pd.Index(samples, dtype="str"), pd.Index(features, dtype="str"))
    if not (samples and features) or counts.matrix.nnz > MOST_CELLS or np.isnan(counts.matrix.data).any():
        raise InputError(f"{source.name} has no samples, no features, or cells that are no numbers. Export it again.")
    check_unique(counts.columns, f"feature of {source.name}")
    lineages = {
        name: own if isinstance(own, str) else ";".join(own) for name, own in zip(features, taxa, strict=False) if own
    }
    return counts, pd.Series(lineages, dtype="str")


_QUOTED_OR_COMMENT = re.compile(r"('[^']*')|\[[^\]]*\]")
_NODE = re.compile(r"\s*+[^\s:\[\]']*+\s*+(: ?[+-]?(\d*+\.)?\d++([eE][+-]?\d+)?)?\s*")


def read_newick(source: Source) -> pd.DataFrame:
    """A row for each node, parents first: its `parent`'s row, the `length` of its branch, and for a tip its `name`."""
    newick = _library("Bio.Phylo.NewickIO", source)
    try:
        text = _QUOTED_OR_COMMENT.sub(r"\1", source.data.decode("utf-8-sig")).strip()
        parts = re.split("[(),;]", _QUOTED_OR_COMMENT.sub("x", text))
        if odd := next((part for part in parts if not _NODE.fullmatch(part)), ""):  # the parser would skip what is odd
            raise ValueError(f"{odd.strip()[:40]!r} is no name and length")
        (tree,) = newick.parse(io.StringIO(text))
        if not text.endswith(";") or not tree.root.clades:
            raise ValueError("it must start with ( and end with ;")
    except (newick.NewickError, ValueError) as error:
        raise InputError(f"{source.name} is not one whole Newick tree ({error}). Export it again.") from None
    rows: list[tuple[int, float | None, str | None]] = []
    waiting = [(tree.root, -1)]
    while waiting:
        node, parent = waiting.pop()
        waiting += [(child, len(rows)) for child in node.clades]
        rows.append((parent, 0.0 if parent < 0 else node.branch_length, None if node.clades else node.name))
    table = pd.DataFrame(rows, columns=["parent", "length", "name"]).astype({"length": float, "name": "str"})
    is_inner = table.index.isin(table["parent"])
    table["length"] = table["length"].mask(is_inner & table["length"].isna(), 0)
    if len(bad := table[~table["length"].between(0, 1e100)]):
        names = listed(bad["name"].fillna("an inner node"), 3)
        raise InputError(f"{source.name}: the branch to {names} has no length, or one below 0. UniFrac needs lengths.")
    check_unique(pd.Index(table["name"].dropna()), f"tip of {source.name}")
    return table
