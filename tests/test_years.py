import shutil

import pytest

from stratcore import InputError

AREAS = "Dentistry", "Energy"


def test_areas_line_up_from_year_to_year(shared, run, tmp_path):
    for year in (2020, 2021):
        for area in AREAS:
            shutil.copy(shared / f"data/bibliometric/scimago/scimagojr {year}  Subject Area - {area}.csv", tmp_path)
    quick = {"by": "source", "name": "list", "bootstrap": 0, "method": "equal"}
    old = run("stratify", file=tmp_path / "*2020*.csv", **quick)
    assert (
        run("assign", file=tmp_path / "*2021*.csv", model="list").table("assignments")["stratum"].notna().mean() > 0.9
    )
    new = run("stratify", file=tmp_path / "*2021*.csv", **quick)

    before, now = (own.table("strata").dropna(subset="stratum") for own in (old, new))
    before, now = (own.assign(area=own["group"].str.split(" - ").str[1]) for own in (before, now))
    moved = before.merge(now, on=["area", "id"]).query("stratum_x != stratum_y")
    found = new.table("changes").query("change in ('rose', 'fell')")
    assert len(found) > 100 and found["cause"].notna().all()
    assert set(zip(found["group"], found["id"], strict=True)) == set(zip(moved["group_y"], moved["id"], strict=True))

    shutil.copy(next(tmp_path.glob("*2021*Energy.csv")), other := tmp_path / "power.csv")
    with pytest.raises(InputError, match=r"No object can be placed.*'power'"):
        run("assign", file=other, model="list")
    assert "their groups differ" in run("stratify", file=other, **quick).manifest["held_because"]
