import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import INDICATORS, command

import stratcore
from stratcore import InputError

AREAS = "Computer Science", "Dentistry", "Energy"


def test_areas_line_up_from_year_to_year(shared, run, tmp_path):
    for year in (2020, 2021):
        for area in AREAS:
            shutil.copy(shared / f"data/bibliometric/scimago/scimagojr {year}  Subject Area - {area}.csv", tmp_path)
    quick = {"by": "source", "name": "list", "bootstrap": 0, "method": "equal", "where": "Type = journal"}
    old = run("stratify", file=tmp_path / "*2020*.csv", **quick)
    assert (
        run("assign", file=tmp_path / "*2021*.csv", model="list").table("assignments")["stratum"].notna().mean() > 0.8
    )
    new = run("stratify", file=tmp_path / "*2021*.csv", **quick)

    before, now = (own.table("strata").dropna(subset="stratum") for own in (old, new))
    before, now = (own.assign(area=own["group"].str.split(" - ").str[1]) for own in (before, now))
    moved = before.merge(now, on=["area", "id"]).query("stratum_x != stratum_y")
    found = new.table("changes").query("change in ('rose', 'fell')")
    assert len(found) > 100 and found["cause"].notna().all()
    assert set(zip(found["group"], found["id"], strict=True)) == set(zip(moved["group_y"], moved["id"], strict=True))

    before, now = (own.groupby("id")["stratum"].min() for own in (before, now))
    listed = (
        pd.concat([before, now], axis=1, keys=["previous_stratum", "stratum"])
        .fillna(0)
        .query("previous_stratum != stratum")
    )
    assert new.table("object_changes").set_index("id")[listed.columns].fillna(0).equals(listed.sort_index())
    counts = new.table("drift").iloc[0][["moved", "arrived", "left"]].tolist()
    arrived, left = set(now.index) - set(before.index), set(before.index) - set(now.index)
    assert counts == [len({*moved["id"], *listed.index} - arrived - left), len(arrived), len(left)]

    shutil.copy(next(tmp_path.glob("*2021*Energy.csv")), other := tmp_path / "power.csv")
    with pytest.raises(InputError, match=r"No object can be placed.*'power'"):
        run("assign", file=other, model="list")
    assert "their groups differ" in run("stratify", file=other, **quick).manifest["held_because"]
    refused = command("diff", "list", "v0002", "v0003", cwd=tmp_path)
    assert refused.returncode == 1 and "their groups differ" in refused.stderr


@pytest.mark.parametrize("rules", [{}, {"shares": [15, 35, 50]}, {"shares": [15, 35, 50], "where": "Type = journal"}])
def test_the_margin_halves_the_flicker(shared, rules):
    tables = list(map(stratcore.read_table, sorted(shared.glob("data/bibliometric/scimago/*Computer Science.csv"))))

    def flickering(margin):
        fits = [None]
        for rows in tables:
            previous = fits[-1] if margin else None
            fits.append(
                stratcore.stratify(rows, criteria=INDICATORS, method="equal", margin=margin, previous=previous, **rules)
            )
        if rules:
            assert np.allclose(fits[-1].strata.value_counts(normalize=True).sort_index(), [0.15, 0.35, 0.5], atol=1e-3)
        steps = pd.concat([fit.strata.astype(float) for fit in fits[1:]], axis=1).diff(axis=1)
        return ((steps > 0).any(axis=1) & (steps < 0).any(axis=1)).sum()

    assert len(tables) == 4 and 0 < flickering(0.3) <= flickering(0) / 2
