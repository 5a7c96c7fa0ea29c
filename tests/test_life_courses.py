import json
from itertools import combinations, groupby

import numpy as np
import pandas as pd
import pytest
from asking import read
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import stratcore
from stratcore import InputError

TRAMINER = json.loads((ROOT / "tests/reference/traminer.json").read_text())
GAPPY = ROOT / "tests/reference/gappy.csv"


@pytest.mark.parametrize(
    "case",
    TRAMINER["distances"],
    ids=lambda case: "-".join(map(str, [case["data"], *case["options"].values(), case["weighted"]])),
)
def test_measures_equal_traminers(request, case):
    is_mvad = case["data"] == "mvad"
    table = request.getfixturevalue("plain")("sequences/mvad.csv") if is_mvad else pd.read_csv(GAPPY, index_col=0)
    states = (
        table.loc[:, "Jul.93":] if is_mvad else table if "channels" in case["options"] else table.loc[:, "w1":"w12"]
    )
    d = stratcore.dissimilarity(states, weights=table["weight"] if case["weighted"] else None, **case["options"]).values
    found = [d.sum() / 2, np.square(d).sum() / 2, *d[0, 1:8]]
    assert found == pytest.approx([case["sum"], case["squares"], *case["first_row"]], rel=1e-9, abs=1e-9)


def test_a_gap_counts_among_a_states_moves(shared):
    d = stratcore.dissimilarity(stratcore.read_table(shared / "cases/gaps.csv"), "om", substitution="transition-rates")
    assert d.to_frame().loc["a", "e"] == pytest.approx(4.9545, abs=1e-4)


def durations_by_subsequence(sequence):
    spells, found = [(state, len(list(run))) for state, run in groupby(sequence)], {}
    for some in (own for size in range(len(spells)) for own in combinations(spells, size + 1)):
        key = "".join(state for state, _ in some)
        found[key] = found.get(key, 0) + sum(length for _, length in some)
    return found


@settings(max_examples=15)
@given(st.lists(st.text("abc", min_size=1, max_size=8), min_size=2, max_size=40))
@pytest.mark.twin
def test_svr_spell_is_euclidean_on_the_durations_of_subsequences(sequences):
    points = pd.DataFrame(map(durations_by_subsequence, sequences)).fillna(0).to_numpy()
    frame = pd.DataFrame([[*own, *"%" * (8 - len(own))] for own in sequences])
    for norm, own in {"none": points, "auto": points / np.linalg.norm(points, axis=1, keepdims=True)}.items():
        d = stratcore.dissimilarity(frame, "svr-spell", norm=norm).values
        assert np.allclose(d, np.linalg.norm(own[:, None] - own, axis=2))


def test_a_trees_weights_shape_its_costs():
    table = pd.read_csv(GAPPY, index_col=0)
    states, options = table.loc[:, "w1":"w12"], {"substitution": "transition-rates"}
    tree = stratcore.grow_tree(
        stratcore.dissimilarity(states, "om", **options), table[["f1", "weight"]], weights="weight"
    )
    weighted = stratcore.dissimilarity(states, "om", weights=table["weight"], **options)
    assert np.array_equal(tree.cases.dissimilarity.values, weighted.values)


def test_channels_from_a_file_equal_those_from_frames():
    table = pd.read_csv(GAPPY, index_col=0)
    found = read("tree", response=GAPPY, metric="om", use="weight")
    frames = {"work": table.loc[:, "w1":"w12"], "family": table.loc[:, "f1":"f12"][::-1]}
    assert found.job.channels == ["w1:w12", "f1:f12"]
    assert np.array_equal(found.dissimilarity().values, stratcore.dissimilarity(frames, "om").values)
    with pytest.raises(InputError, match="as many steps"):
        stratcore.dissimilarity(frames | {"short": table.loc[:, "f1":"f3"]}, "om")


def test_representatives_equal_traminers_and_times_add_up(plain):
    mvad = plain("sequences/mvad.csv")
    d = stratcore.dissimilarity(states := mvad.loc[:, "Jul.93":], "lcs")
    found = stratcore.grow_tree(d, mvad[["male"]], weights=mvad["weight"], max_depth=0, prune="none").representatives
    expected = TRAMINER["representatives"]
    assert states.loc[found["id"]].to_numpy().tolist() == states.loc[map(int, expected["ids"])].to_numpy().tolist()
    assert found["coverage"].sum() == pytest.approx(expected["coverage"])
    tree = stratcore.grow_tree(d, mvad[["gcse5eq"]], prune="none")
    assert np.allclose(tree.state_times["HE"], (states == "HE").sum(axis=1).groupby(tree.leaves).mean())
