"""The Python peers, run in their own environment. Each prints [each run's seconds, processor seconds, answer]."""

import json
import sys
import time

import numpy as np
import pandas as pd


def keep_matrix(d):
    np.asarray(d, float).tofile("matrix")
    return 0


def sequence_data(table):
    import socket

    def offline(*_):
        raise OSError("no update check")

    socket.getaddrinfo = socket.socket.connect = offline  # it looks for updates on import
    from sequenzo import SequenceData

    states = sorted(set(table.to_numpy().ravel()))
    return SequenceData(table.reset_index(), time=list(table.columns), states=states, id_col=table.index.name)


def sequenzo(table, **method):
    data = sequence_data(table)
    from sequenzo import get_distance_matrix

    return lambda: get_distance_matrix(seqdata=data, **method), keep_matrix


def channels(table):
    both = [sequence_data(table), sequence_data(pd.read_csv("second.csv", index_col=0))]
    from sequenzo.multidomain.cat import compute_cat_distance_matrix

    return lambda: compute_cat_distance_matrix(both, "OM", indel=[1, 1], sm=["TRATE"] * 2, what="diss"), keep_matrix


def unifrac(table, metric):
    from skbio import TreeNode
    from skbio.diversity import beta_diversity

    counts, options = table.to_numpy(int).copy(), {"taxa": list(table.columns), "tree": TreeNode.read("phylogeny")}
    return lambda: beta_diversity(metric, counts, validate=False, engine="numba", **options).data, keep_matrix


def robust_aitchison(table, blas=False):
    from skbio.diversity import beta_diversity
    from skbio.stats.composition import rclr
    from sklearn.metrics.pairwise import euclidean_distances

    counts = table.to_numpy(float).copy()
    distances = euclidean_distances if blas else lambda x: beta_diversity("euclidean", x, validate=False).data
    return lambda: distances(np.nan_to_num(rclr(counts, validate=False))), keep_matrix


def permanova(table):
    from scipy.spatial.distance import pdist, squareform
    from skbio import DistanceMatrix
    from skbio.stats.distance import permanova

    groups = table.pop("group").tolist()
    matrix = DistanceMatrix(squareform(pdist(table, "braycurtis")))
    return lambda: permanova(matrix, groups, permutations=999), lambda result: result["test statistic"]


def dtw(table):
    from dtaidistance import dtw

    series = table.to_numpy().copy()
    return lambda: dtw.distance_matrix_fast(series), keep_matrix


PEERS = {
    "om": lambda table: sequenzo(table, method="OM", sm="TRATE", indel=1, norm="none"),
    "lcs": lambda table: sequenzo(table, method="LCS", norm="none"),
    "hamming": lambda table: sequenzo(table, method="HAM", norm="none"),
    "om-spell": lambda table: sequenzo(table, method="OMspell", sm="CONSTANT", indel=1, norm="none"),
    "svr-spell": lambda table: sequenzo(table, method="SVRspell", norm="none"),
    "chi2": lambda table: sequenzo(table, method="CHI2", step=1, norm="none"),
    "channels": channels,
    "unifrac": lambda table: unifrac(table, "unweighted_unifrac"),
    "weighted-unifrac": lambda table: unifrac(table, "weighted_unifrac"),
    "robust-aitchison": robust_aitchison,
    "robust-aitchison-blas": lambda table: robust_aitchison(table, blas=True),
    "permanova": permanova,
    "dtw": dtw,
}

if __name__ == "__main__":
    work, answer = PEERS[sys.argv[1]](pd.read_csv("table.csv", index_col=0))
    work()
    seconds, busy = [], time.process_time()
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    print("\n" + json.dumps([seconds, time.process_time() - busy, float(answer(result))]))
