"""Movement between two versions, in words and tables."""

import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Block, Table, fixed, names_of
from stratcore.store.versions import Version, version_name


def movement_sentence(drift: pd.DataFrame) -> str:
    row = drift.iloc[0]
    counts = f"{int(row['moved']):,} moved, {int(row['arrived']):,} arrived and {int(row['left']):,} left"
    return f"Since {version_name(int(row['previous_version']))}, {counts}: a drift of {row['drift']:.1%}."


def _with_group(frame: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(Group=source["group"]) if source["group"].notna().any() else frame


def movement(tables: dict[str, pd.DataFrame]) -> list[Block]:
    drift = tables["drift"].iloc[0]
    blocks: list[Block] = [movement_sentence(tables["drift"])]
    changes = tables["changes" if "changes" in tables else "leaf_changes"]
    if "cause" in changes and (causes := changes["cause"].value_counts()).sum():
        blocks.append(
            f"Of the moves, {causes.get('data', 0):,} came from the object's own data, {causes.get('refit', 0):,} from "
            f"refitting the model, and {causes.get('both', 0):,} from both."
        )
    if "changes" in tables:
        directions = changes["change"].value_counts()
        distance = "" if pd.isna(drift["distance"]) else f" The Kemeny-Snell distance is {drift['distance']:.4f}."
        blocks.append(
            f"{counted(directions.get('rose', 0), 'object')} rose and {directions.get('fell', 0):,} fell.{distance}"
        )
        changes = changes.assign(best=changes[["previous_stratum", "stratum"]].min(axis=1)).sort_values(
            "best", kind="stable"
        )
        columns = {"Change": "change", "From": "previous_stratum", "To": "stratum", "Cause": "cause"}
        moves = pd.DataFrame({"Object": names_of(changes)} | {title: changes[name] for title, name in columns.items()})
        weights = tables["weight_changes"]
        weights = weights.loc[weights["shift"].abs().sort_values(ascending=False, kind="stable").index]
        shifts = pd.DataFrame(
            {
                "Criterion": weights["criterion"],
                "Before": fixed(weights["previous_weight"]),
                "Now": fixed(weights["weight"]),
            }
        )
        return [
            *blocks,
            Table(_with_group(moves, changes), most=20),
            Table(_with_group(shifts, weights), "Weights.", 12),
        ]
    if pd.notna(drift["agreement"]):
        blocks.append(f"The leaves agree with an adjusted Rand index of {drift['agreement']:.3f}.")
    return [*blocks, Table(tables["rule_changes"][["change", "rule"]].rename(columns=str.capitalize))]


def stored_movement(version: Version) -> list[Block]:
    names = ["changes", "weight_changes"] if version.kind == "stratify" else ["leaf_changes", "rule_changes"]
    return movement({name: version.table(name) for name in ["drift", *names]}) if len(version.table("drift")) else []
