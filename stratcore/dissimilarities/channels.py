"""Several sequences for each case, such as work and family, as one sequence of joint states."""

import pandas as pd

from stratcore.dissimilarities.measures.sequences import CHANNEL_MARK, GAP
from stratcore.errors import InputError
from stratcore.frames import as_text


def joined_channels(channels: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Cases are matched by ID and steps by position. A step that only some channels have is a gap in the others."""
    (name, first), *others = channels.items()
    for other, frame in others:
        if frame.shape[1] != first.shape[1] or not frame.index.is_unique or set(frame.index) != set(first.index):
            raise InputError(f"channels: {name!r} and {other!r} must have the same cases, and as many steps.")
    steps = {}
    for t, step in enumerate(first.columns):
        cells = [
            as_text(own.iloc[:, t] if own is first else own.iloc[:, t].reindex(first.index))
            for own in channels.values()
        ]
        if any(own.str.contains(CHANNEL_MARK, regex=False).any() for own in cells):
            raise InputError(
                f"channels: a state at {step!r} holds {CHANNEL_MARK!r}, which joins the channels. Rename it."
            )
        void = pd.concat([own.isna() | (own == "%") for own in cells], axis=1).all(axis=1)
        lead, *rest = (own.mask(own.isna() | own.isin(["%", "*"]), GAP) for own in cells)
        joint = lead.str.cat([own.to_numpy() for own in rest], sep=CHANNEL_MARK)
        steps[step] = joint.mask(joint == CHANNEL_MARK.join([GAP] * len(cells)), "*").mask(void)
    return pd.DataFrame(steps)
