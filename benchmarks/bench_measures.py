"""Each dissimilarity beside its fastest peer."""

import numpy as np
import pandas as pd
from harness import community, mvad, peer, row, timed
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import euclidean_distances

import stratcore


def _beside(name, table, peers, target, **options):
    """`peers` maps a name to seconds and the sum over pairs, or None where the definition differs."""
    ours, values = timed(lambda: stratcore.dissimilarity(table, **options).values)
    fastest = min(peers, key=lambda key: peers[key][0])
    sums = [total for _, total in peers.values() if total is not None]
    row(name, ours, fastest, peers[fastest][0], target, np.allclose(sums, values.sum() / 2, rtol=1e-6))


def _scipy(x, metric):
    seconds, distances = timed(lambda: pdist(x, metric), 3, warm=False)
    return seconds, distances.sum()


def communities():
    table, _ = community(4_000, 200)
    x = table.to_numpy().copy()
    shares = x / x.sum(axis=1, keepdims=True)
    _beside("braycurtis, 4,000 by 200", table, {"SciPy": _scipy(x, "braycurtis")}, "5")
    for metric, data, name in [
        ("manhattan", x, "cityblock"),
        ("jaccard-binary", x > 0, "jaccard"),
        ("sorensen", x > 0, "dice"),
        ("correlation", x, "correlation"),
    ]:
        _beside(metric, table, {"SciPy": _scipy(data, name)}, "2", metric=metric)
    canberra = {"SciPy": (_scipy(x, "canberra")[0], None), "vegan": peer("r", "canberra", table=table)}
    _beside("canberra", table, canberra, "2", metric="canberra")
    for metric, name in [("jaccard-quantitative", "jaccard"), ("kulczynski", "kulczynski"), ("morisita-horn", "horn")]:
        _beside(metric, table, {"vegan": peer("r", name, table=table)}, "2", metric=metric)
    _beside("gower", table, {"cluster": peer("r", "gower", table=table)}, "2", metric="gower")
    points = {
        "euclidean": lambda: x,
        "hellinger": lambda: np.sqrt(shares),
        "chord": lambda: x / np.linalg.norm(x, axis=1, keepdims=True),
        "chisquare": lambda: shares * np.sqrt(x.sum() / x.sum(axis=0)),
        "aitchison": lambda: np.log1p(x) - np.log1p(x).mean(axis=1, keepdims=True),
    }
    for metric, transformed in points.items():
        seconds, matrix = timed(lambda transformed=transformed: euclidean_distances(transformed()))
        _beside(metric, table, {"scikit-learn (BLAS)": (seconds, matrix.sum() / 2)}, "1", metric=metric)


def sequences():
    states, _ = mvad()
    for metric, options in [("om", {"substitution": "transition-rates"}), ("lcs", {}), ("hamming", {})]:
        peers = {"TraMineR": peer("r", metric, table=states), "Sequenzo": peer("python", metric, table=states)}
        _beside(f"{metric}, mvad", states, peers, "2", metric=metric, **options)
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 100)).cumsum(axis=1))
    _beside("dtw, 600 series of 100", walks, {"dtaidistance": peer("python", "dtw", table=walks)}, "2", metric="dtw")
