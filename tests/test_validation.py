import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stratcore import InputError
from stratcore.rules import Rows, enforce
from stratcore.strata.criteria import Criteria, criteria_rules
from stratcore.tasks.validate import _suite_results


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([2, 14]))
def test_great_expectations_and_the_library_judge_each_rule_alike(seed, width):
    random = np.random.default_rng(seed)
    values = random.choice([0, 1, np.nan, np.inf, -1], (width, 6), p=[0.85, 0.09, 0.02, 0.02, 0.02])
    ids = pd.Index(random.choice([*"abcdefghijklmnopqrst", None], 6), dtype="str")
    groups = pd.Series(random.choice(["x", "y"], 6), dtype="str") if seed % 2 else None
    for rule in criteria_rules(Criteria(Rows(ids), [f"v{j}" for j in range(width)], values, groups), "log", 3):
        faults = [row["message"] for row in _suite_results("input", [rule]) if not row["success"]]
        try:
            enforce([rule])
        except InputError as error:
            assert any(fault.startswith(str(error)) for fault in faults)
        else:
            assert faults == []


def test_the_suite_names_the_users_columns_whatever_they_look_like():
    names = ["a", "A", '"a"', "[a]", "a.b", "$PARAMETER", "{x}"]
    values = np.ones((7, 3)) - 2 * np.eye(7, 3, -1)
    results = pd.DataFrame(
        _suite_results("input", criteria_rules(Criteria(Rows(pd.RangeIndex(3)), names, values), "log"))
    )
    signs = results[results["check"] == "no value is negative"]
    assert signs["column"].tolist() == names and signs["column"][~signs["success"]].tolist() == names[1:4]


@pytest.mark.parametrize("ids", ["name", "none"])
def test_every_check_of_a_run_can_fail(run, tmp_path, ids):
    rows = ["name,u,v", "a,1.5,2", "b,2.5,7", "c,9.5,3"]
    (tmp_path / "t.csv").write_text("\n".join(row if ids == "name" else row.partition(",")[2] for row in rows))
    checks = run("stratify", file=tmp_path / "t.csv", bootstrap=0).table("validation")
    expected = [("u", "numbers are finite"), ("v", "numbers are finite"), ("u, v", "3 complete rows differ")]
    on_ids = [("name", "every row has an ID"), ("name", "IDs are unique")] if ids == "name" else []
    assert list(zip(checks["column"], checks["check"], strict=True)) == on_ids + expected
