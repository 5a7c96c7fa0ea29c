"""The Python peers, run in their own environment. Each prints [seconds, answer]."""

import json
import statistics
import sys
import time

import pandas as pd


def sequenzo(table, **method):
    import socket

    def offline(*_):
        raise OSError("no update check")

    socket.getaddrinfo = socket.socket.connect = offline  # it looks for updates on import
    from sequenzo import SequenceData, get_distance_matrix

    states = sorted(set(table.to_numpy().ravel()))
    data = SequenceData(table.reset_index(), time=list(table.columns), states=states, id_col=table.index.name)
    return lambda: get_distance_matrix(seqdata=data, **method), lambda d: d.to_numpy().sum() / 2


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
    return lambda: dtw.distance_matrix_fast(series), lambda d: d.sum() / 2


PEERS = {
    "om": lambda table: sequenzo(table, method="OM", sm="TRATE", indel=1, norm="none"),
    "lcs": lambda table: sequenzo(table, method="LCS", norm="none"),
    "hamming": lambda table: sequenzo(table, method="HAM", norm="none"),
    "permanova": permanova,
    "dtw": dtw,
}

if __name__ == "__main__":
    work, answer = PEERS[sys.argv[1]](pd.read_csv("table.csv", index_col=0))
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    print("\n" + json.dumps([statistics.median(seconds), float(answer(result))]))
