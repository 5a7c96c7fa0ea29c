"""A new survey must be measured as the model's own was."""

import numpy as np
import pandas as pd
import pytest

import stratcore
from stratcore import InputError


def mixed():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"x": random.random(120), "other": random.random(120)}, [f"s{k}" for k in range(120)])
    grade = pd.Categorical.from_codes(random.integers(9, size=120), [f"L{k}" for k in range(9)], ordered=True)
    return pd.DataFrame(
        {"a": 9 * (x["x"] > 0.5) + random.random(120), "g": grade, "h": random.integers(4, size=120)}
    ), x


def test_mixed_columns_keep_their_types(run, tmp_path):
    y, x = mixed()
    for name, frame in {"y": y[:80], "x": x[:80], "y2": y[80:], "x2": x[80:].assign(other="pending")}.items():
        frame.rename_axis("id").to_csv(tmp_path / f"{name}.csv")
    typed = {"metric": "gower", "categorical": ["h"], "ordered": {"g": ",".join(y["g"].cat.categories)}}
    run("tree", response=tmp_path / "y.csv", predictors=tmp_path / "x.csv", **typed, leaves=2, name="m")
    stored = run("assign", file=tmp_path / "x2.csv", response=tmp_path / "y2.csv", model="m").table("monitoring")
    tree = stratcore.grow_tree(stratcore.dissimilarity(y[:80].astype({"h": str}), "gower"), x[:80], leaves=2)
    found = tree.monitor(y[80:].astype({"g": str}), x[80:])
    assert found["unusual"].sum() <= 6 and stored["distance"].tolist() == pytest.approx(found["distance"].tolist())
    with pytest.raises(InputError, match="'L99'"):
        tree.monitor(y[80:].assign(g="L99"), x[80:])


@pytest.mark.parametrize("supplied", [False, True])
def test_a_matrix_of_another_measure_is_refused(mite, supplied):
    species, soil = mite
    own, other = (stratcore.dissimilarity(species, metric) for metric in ("hellinger", "braycurtis"))
    tree = stratcore.grow_tree(own.to_frame() if supplied else own, soil[::2])
    assert len(tree.monitor(own, soil[1::2])) == 35
    with pytest.raises(InputError, match="not those that it was fitted to"):
        tree.monitor(other, soil[1::2])


def test_another_effort_is_named(mite):
    species, soil = mite
    tree = stratcore.grow_tree(stratcore.dissimilarity(species), soil)
    with pytest.warns(UserWarning, match="median total"):
        tree.monitor(5 * species, soil)
    with pytest.raises(InputError):
        tree.monitor(species, soil.iloc[[0, 0, 1]])


def test_sequences_must_be_as_long_and_may_differ_in_case():
    random, x = np.random.default_rng(0), pd.DataFrame({"g": np.arange(60) % 2})
    y = pd.DataFrame(np.array(["work", "school", "home"])[random.integers(2, size=(60, 8)) + x.to_numpy()])
    tree = stratcore.grow_tree(stratcore.dissimilarity(y, "lcs"), x)
    assert tree.monitor(y.replace("work", "Work"), x).equals(tree.monitor(y, x))
    with pytest.warns(UserWarning, match="never saw.*'job'"):
        tree.monitor(y.replace("work", "job"), x)
    with pytest.raises(InputError, match="up to 4 steps"):
        tree.monitor(y.iloc[:, :4], x)
