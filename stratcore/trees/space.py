"""Divides cases into compact regions, so that a held-out case has few near neighbours among those that were fitted."""

import re

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.frames import as_numbers
from stratcore.trees.cases import Cases

REGIONS = 10


def _points(cases: Cases) -> Floats:
    """Degrees become points on a sphere, where straight lines order distances rightly."""
    axes = {str(axis.name).lower(): as_numbers(axis)[cases.chosen] for axis in cases.predictors.places}
    latitude, longitude = ([own for name, own in axes.items() if re.search(word, name)] for word in ("lat", "lon|lng"))
    if len(axes) != 2 or not (latitude and longitude) or np.abs(latitude).max() > 90:
        return np.column_stack(list(axes.values()))
    north, east = np.radians([latitude[0], longitude[0]])
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def regions(cases: Cases, count: int, random: np.random.Generator) -> Ints:
    """Each case's region, by k-means on the distinct places. A block lies in one."""
    from sklearn.cluster import KMeans

    sizes = np.bincount(cases.units)
    centres = np.column_stack([np.bincount(cases.units, axis) / sizes for axis in _points(cases).T])
    places, of_unit = np.unique(centres, axis=0, return_inverse=True)
    if len(places) < 2:
        raise InputError("coordinates: all the cases lie in one place, so there are no regions to hold out.")
    clusters = KMeans(min(count, len(places)), n_init=1, random_state=random.integers(2**31))
    return clusters.fit_predict(places - places.mean(axis=0)).astype(np.int64)[of_unit.ravel()][cases.units]
