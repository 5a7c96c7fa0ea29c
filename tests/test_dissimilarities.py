import json
from itertools import product

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import stratcore
from stratcore import Dissimilarity, InputError
from stratcore.dissimilarities import matrix

seeds = st.integers(0, 10**6)
BOUNDED = [
    "braycurtis",
    "jaccard-binary",
    "jaccard-quantitative",
    "sorensen",
    "kulczynski",
    "canberra",
    "morisita-horn",
]


def test_every_reference_value(shared, plain):
    mite, mvad = plain("ecology/mite_species.csv"), plain("sequences/mvad.csv").loc[:, "Jul.93":]
    special = {
        "aitchison_pseudocount_1": (mite, {"metric": "aitchison"}),
        "gower_factors_nominal": (
            plain("ecology/dune_env.csv").astype({"Moisture": str, "Manure": str}),
            {"metric": "gower"},
        ),
        "om_indel_1_substitution_2": (mvad, {"metric": "om"}),
        "om_indel_1_transition_rates": (mvad, {"metric": "om", "substitution": "transition-rates"}),
    }
    for table, measures in json.loads((shared / "reference/dissimilarities.json").read_text()).items():
        for name, expected in measures.items():
            frame, options = special.get(name, (mite if table == "mite" else mvad, {"metric": name.replace("_", "-")}))
            d = stratcore.dissimilarity(frame, **options).values
            assert [d.sum() / 2, d.max(), *d[0, 1:7]] == pytest.approx(
                [expected["sum"], expected["max"], *expected["first_row"]], rel=1e-9
            ), name


@given(seeds, st.sampled_from([3, 140, 300]), st.integers(2, 9))
@pytest.mark.twin
def test_tiles_join_up_as_scipy_has_it(seed, n, width):
    x = np.random.default_rng(seed).random((n, width)) * 10 + 1e4 * (seed % 2)
    x[1] = x[0]
    for ours, theirs in [
        ("braycurtis", "braycurtis"),
        ("manhattan", "cityblock"),
        ("euclidean", "euclidean"),
        ("correlation", "correlation"),
    ]:
        d = stratcore.dissimilarity(pd.DataFrame(x), ours).values
        assert np.allclose(d, cdist(x, x, theirs), rtol=1e-9, atol=1e-12) and (d == d.T).all() and d[0, 1] == 0


@pytest.mark.parametrize("metric", [*BOUNDED, "hellinger", "chord", "chisquare", "aitchison"])
@pytest.mark.twin
def test_empty_samples_follow_the_rule(metric):
    d = stratcore.dissimilarity(pd.DataFrame([[0, 0, 0], [0, 0, 0], [3, 1, 0], [1, 2, 0]], list("abcd")), metric)
    assert np.isfinite(d.values).all() and d.values[0, 1] == 0 and "'a', 'b'" in d.notes[0]
    assert metric not in BOUNDED or d.values[0, 2] == pytest.approx(1)


def test_transforms():
    x = pd.DataFrame(np.random.default_rng(0).poisson(4, (8, 5)) + 1.0)
    by_species = x / x.max()
    for name, table in {
        "log": np.log(1 + x),
        "sqrt": x**0.5,
        "relative": x.div(x.sum(axis=1), axis=0),
        "wisconsin": by_species.div(by_species.sum(axis=1), axis=0),
    }.items():
        assert stratcore.dissimilarity(x, transform=name).values == pytest.approx(cdist(table, table, "braycurtis"))


@pytest.mark.twin
def test_gower_with_grades_and_gaps():
    grade = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    d = stratcore.dissimilarity(
        pd.DataFrame({"size": [0, 10, np.nan], "grade": grade, "kind": ["a", "a", "b"]}), "gower"
    ).values
    assert [d[0, 1], d[0, 2], d[1, 2]] == pytest.approx([2 / 3, 1.5 / 2, 1.5 / 2])
    with pytest.raises(InputError, match="no column filled in common"):
        stratcore.dissimilarity(pd.DataFrame({"a": [1, None, 2], "b": [None, 1, 2]}), "gower")


@given(
    seeds,
    st.sampled_from([1, 7, 7, 7, 66]),
    st.sampled_from(["state", "drop"]),
    st.sampled_from(["om", "supplied", "lcs", "hamming"]),
)
@pytest.mark.twin
def test_sequences_equal_their_definitions(seed, length, gaps, metric):
    random = np.random.default_rng(seed)
    rows = [
        list(random.choice(["a", "b", "c", None], random.integers(1, length + 1)))
        for _ in range(36 if length < 10 else 4)
    ]
    rows = [[*row[:-1], "a"] for row in [*rows, rows[0]]]
    kept = [[state for state in row if state or gaps == "state"] for row in rows]
    costs = pd.DataFrame([[0, 0.4, 3], [0.4, 0, 1], [3, 1, 0]], list("abc"), list("abc"))
    lookup = costs.stack().to_dict()
    options, twin = {
        "om": (
            {"metric": "om", "indel": 0.8, "substitution": 1.1},
            lambda a, b: naive.edit_distance(a, b, 0.8, lambda s, t: 1.1 * (s != t)),
        ),
        "supplied": (
            {"metric": "om", "costs": costs},
            lambda a, b: naive.edit_distance(a, b, 1, lambda s, t: lookup.get((s, t), 3 * (s != t))),
        ),
        "lcs": ({"metric": "lcs"}, lambda a, b: naive.edit_distance(a, b, 1, lambda s, t: 9 * (s != t))),
        "hamming": (
            {"metric": "hamming"},
            lambda a, b: sum(s != t for s, t in zip(a, b, strict=False)) + abs(len(a) - len(b)),
        ),
    }[metric]
    d = stratcore.dissimilarity(
        pd.DataFrame(map(pd.Series, rows)), leading_gaps=gaps, interior_gaps=gaps, **options
    ).values
    for i, j in product([0, 2, -2], range(len(rows))):
        assert d[i, j] == pytest.approx(twin(kept[i], kept[j]))


def test_each_kind_of_gap_has_its_own_option():
    table = pd.DataFrame([[None, "a", None, None, "a", None, None, None], ["a", "a", *[None] * 6]])
    for option, extra in (("leading_gaps", 1), ("interior_gaps", 2), ("trailing_gaps", 3)):
        options = dict.fromkeys(["leading_gaps", "interior_gaps", "trailing_gaps"], "drop") | {option: "state"}
        assert stratcore.dissimilarity(table, "lcs", **options).values[0, 1] == extra


@given(seeds, st.sampled_from([0, 3, 5]))
@pytest.mark.twin
def test_dtw_equals_its_definition(seed, window):
    random = np.random.default_rng(seed)
    rows = [random.normal(size=random.integers(6, 10)) for _ in range(35)]
    d = stratcore.dissimilarity(pd.DataFrame(map(pd.Series, rows)), "dtw", window=window).values
    for i, j in product([0, 34], range(35)):
        assert d[i, j] == pytest.approx(naive.dtw(rows[i], rows[j], window))


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [((0, 1), 0.7, "mirror"), ((1, 1), 1, "diagonal"), ((2, 0), np.nan, "missing"), ((0, 1), -1, "negative")],
)
@pytest.mark.twin
def test_a_faulty_matrix_is_refused(cell, value, message):
    d = 1 - np.eye(3)
    d[cell] = value
    with pytest.raises(InputError, match=message):
        Dissimilarity.from_matrix(d)


def test_a_matrix_is_matched_by_label_and_rounding_is_averaged():
    table = pd.DataFrame([[0.3, 0.1, 0], [0.2, 0, 0.1001], [0, 0.2, 0.3]], list("abc"), list("cba"))
    assert Dissimilarity.from_matrix(table).to_frame().loc["a"].tolist() == pytest.approx([0, 0.10005, 0.3])


def test_a_matrix_too_large_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"300,000 cases needs 360\.0 GB"):
        stratcore.dissimilarity(pd.DataFrame(np.ones((300_000, 2))))


def test_a_matrix_on_disk_gives_the_same_tree(monkeypatch):
    random = np.random.default_rng(0)
    species, x = pd.DataFrame(random.poisson(3, (600, 6))), pd.DataFrame(random.random((600, 3)))
    in_memory = stratcore.dissimilarity(species)
    monkeypatch.setattr(matrix, "MOST_IN_MEMORY", 100)
    on_disk = stratcore.dissimilarity(species)
    assert isinstance(on_disk.values, np.memmap) and np.allclose(on_disk.values, in_memory.values, atol=1e-7)
    a, b = (stratcore.grow_tree(d, x, max_depth=3, prune="none", repeats=1) for d in (in_memory, on_disk))
    assert a.leaves.equals(b.leaves) and a.held_out_r2 == pytest.approx(b.held_out_r2, abs=1e-6)
