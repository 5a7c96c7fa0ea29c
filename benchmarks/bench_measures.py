"""Each dissimilarity beside its fastest peer."""

import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, careers, community, microbiome, mvad, peer, phylogeny, row, timed
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import euclidean_distances

import stratcore
from stratcore.dissimilarities.matrix import Response
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.responses import measure
from stratcore.tables.about_features import read_phylogeny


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


def _cell_by_cell(name, work, peers, target="2", **inputs):
    """The best run on each side. `peers` maps a name to its language and function, and each gets a row."""
    ours, values = timed(work, 7, pick=min)
    for rival, (language, function) in peers.items():
        theirs, matrix = peer(language, function, min, **inputs)
        row(name, ours, rival, theirs, target, np.allclose(matrix, values.ravel(), rtol=1e-9, atol=1e-9))


def _values(table, metric, **options):
    return stratcore.dissimilarity(table, metric, **options).values


def _on_a_tree(table, metric, nodes):
    """Neither side's time includes parsing the tree or validating the table."""
    return measure(Response(table, MeasureOptions(metric=metric, phylogeny="read"), phylogeny=nodes)).values


def microbiomes():
    with zipfile.ZipFile(DATA / "qiime2" / "rooted-tree.qza") as archive:
        newick = archive.read(next(name for name in archive.namelist() if name.endswith("data/tree.nwk"))).decode()
    made_up = pd.DataFrame(microbiome(1_000, 5_000, 0.05)[0].toarray()).add_prefix("f")
    for name, table, text in [
        ("QIIME", stratcore.read_table(DATA / "qiime2" / "table-dada2.qza"), newick),
        ("1,000 by 5,000", made_up, phylogeny(5_000)),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tree.nwk").write_text(text)
            nodes, _ = read_phylogeny(f"{folder}/tree.nwk")
        for metric in ("unifrac", "weighted-unifrac"):
            work = partial(_on_a_tree, table, metric, nodes)
            _cell_by_cell(f"{metric}, {name}", work, {"scikit-bio": ("python", metric)}, table=table, phylogeny=text)
        metric = "robust-aitchison"
        beside = partial(_cell_by_cell, f"{metric}, {name}", partial(_values, table, metric), table=table)
        beside({"scikit-bio": ("python", metric), "vegan": ("r", metric)})
        beside({"scikit-learn (BLAS)": ("python", f"{metric}-blas")}, "1")


def life_courses():
    for name, states in [("mvad", mvad()[0]), ("2,000 of 72 steps", careers(2_000))]:
        for metric in ("om-spell", "svr-spell", "dhd", "chi2"):
            peers = {"TraMineR": ("r", metric), "Sequenzo": ("python", metric)}
            if metric == "dhd":
                del peers["Sequenzo"]  # 0.1.42 ends in a segmentation fault
            _cell_by_cell(f"{metric}, {name}", partial(_values, states, metric), peers, table=states)
    # The two halves of mvad stand in for work and family.
    both = {"table": mvad()[0].iloc[:, :36], "second": mvad()[0].iloc[:, 36:]}
    peers = {"TraMineR": ("r", "channels"), "Sequenzo": ("python", "channels")}
    _cell_by_cell("om, two channels", partial(_values, both, "om", substitution="transition-rates"), peers, **both)
