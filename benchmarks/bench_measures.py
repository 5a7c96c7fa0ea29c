"""Each dissimilarity beside its fastest peer. Agreeing means that every cell of the two matrices does."""

import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import beside, here, outside
from inputs import DATA, careers, community, microbiome, mvad, phylogeny
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import euclidean_distances

import stratcore
from stratcore.dissimilarities.matrix import Response
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.responses import measure
from stratcore.tables.about_features import read_phylogeny


def _same(ours, theirs):
    theirs = np.ravel(theirs if theirs.size == ours.size else squareform(theirs))
    return np.allclose(ours.ravel(), theirs, rtol=1e-6, atol=1e-6)


def _beside(name, table, metric, peers, **options):
    ours = here(lambda: stratcore.dissimilarity(table, metric, **options).values, 9)
    beside(f"`{metric}`, {name}", ours, peers, _same)


def communities():
    table, name = community(4_000, 200)[0], "4,000 by 200"
    x = table.to_numpy().copy()

    def scipy(data, metric):
        return here(lambda: pdist(data, metric), 3, warm=False)

    for metric, data, theirs in [
        ("braycurtis", x, "braycurtis"),
        ("manhattan", x, "cityblock"),
        ("jaccard-binary", x > 0, "jaccard"),
        ("sorensen", x > 0, "dice"),
        ("correlation", x, "correlation"),
    ]:
        _beside(name, table, metric, {"SciPy": scipy(data, theirs)})
    unscaled = {"SciPy": lambda: replace(scipy(x, "canberra")(), result=None)}  # its sum is not vegan's mean
    _beside(name, table, "canberra", unscaled | {"vegan": outside("r", "canberra", table=table)})
    for metric, theirs in [
        ("jaccard-quantitative", "jaccard"),
        ("kulczynski", "kulczynski"),
        ("morisita-horn", "horn"),
    ]:
        _beside(name, table, metric, {"vegan": outside("r", theirs, table=table)})
    _beside(name, table, "gower", {"cluster": outside("r", "gower", table=table)})


_POINTS = {
    "euclidean": lambda x: x,
    "hellinger": lambda x: np.sqrt(x / x.sum(axis=1, keepdims=True)),
    "chord": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "chisquare": lambda x: x / x.sum(axis=1, keepdims=True) * np.sqrt(x.sum() / x.sum(axis=0)),
    "aitchison": lambda x: (logs := np.log1p(x)) - logs.mean(axis=1, keepdims=True),
}


def products():
    for n, species, metrics in [(4_000, 200, _POINTS), (4_000, 30, ["hellinger"]), (1_000, 100, ["hellinger"])]:
        x = (table := community(n, species)[0]).to_numpy().copy()
        for metric in metrics:
            peer = here(lambda x=x, metric=metric: euclidean_distances(_POINTS[metric](x)), 9)
            _beside(f"{n:,} by {species}", table, metric, {"scikit-learn": peer})


def _on_a_tree(table, metric, nodes):
    """Neither side's time includes parsing the tree or validating the table."""
    return measure(Response(table, MeasureOptions(metric=metric, phylogeny="read"), phylogeny=nodes)).values


def microbiomes():
    with zipfile.ZipFile(DATA / "qiime2" / "rooted-tree.qza") as archive:
        newick = archive.read(next(name for name in archive.namelist() if name.endswith("data/tree.nwk"))).decode()
    made_up = pd.DataFrame(microbiome(1_000, 5_000, 0.05)[0].toarray()).add_prefix("f")
    for name, table, text in [
        ("QIIME's 34 samples", stratcore.read_table(DATA / "qiime2" / "table-dada2.qza"), newick),
        ("1,000 by 5,000", made_up, phylogeny(5_000)),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tree.nwk").write_text(text)
            nodes, _ = read_phylogeny(f"{folder}/tree.nwk")
        for metric in ("unifrac", "weighted-unifrac"):
            peer = outside("python", metric, table=table, phylogeny=text)
            beside(f"`{metric}`, {name}", here(partial(_on_a_tree, table, metric, nodes)), {"scikit-bio": peer}, _same)
        metric = "robust-aitchison"
        peers = {"scikit-bio": ("python", metric), "scikit-learn": ("python", f"{metric}-blas"), "vegan": ("r", metric)}
        _beside(name, table, metric, {peer: outside(*function, table=table) for peer, function in peers.items()})


def life_courses():
    def peers(function, **tables):
        found = {"TraMineR": outside("r", function, **tables), "Sequenzo": outside("python", function, **tables)}
        return {"TraMineR": found["TraMineR"]} if function == "dhd" else found  # Sequenzo 0.1.42 crashes on it

    states, rates = mvad()[0], {"substitution": "transition-rates"}
    for metric in ("om", "lcs", "hamming", "om-spell", "svr-spell", "dhd", "chi2"):
        _beside("mvad", states, metric, peers(metric, table=states), **rates if metric == "om" else {})
    for metric in ("om-spell", "svr-spell"):
        _beside("2,000 of 72 steps", table := careers(2_000), metric, peers(metric, table=table))
    halves = {"table": states.iloc[:, :36], "second": states.iloc[:, 36:]}  # they stand in for work and family
    _beside("two channels", halves, "om", peers("channels", **halves), **rates)
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 100)).cumsum(axis=1))
    _beside("600 series of 100", walks, "dtw", {"dtaidistance": outside("python", "dtw", table=walks)})
