"""Loaded once by the process that runs are forked from, so that each starts with imports and kernels ready."""

import gc

import stratcore
import stratcore.flows.serving.runner
from stratcore.compute import single_threaded
from stratcore.flows.jobs import JOBS
from stratcore.flows.loading import load_flows
from stratcore.flows.serving.handover import loaded_code
from stratcore.reports.figures import as_svg
from stratcore.store.provenance import package_versions

# These are remembered, so a later edit or upgrade cannot pass for what is loaded here.
loaded_code()
package_versions()
load_flows(JOBS.values())
# A fork copies only the calling thread, so none may be started here.
with single_threaded():
    criteria, _ = stratcore.generate_strata(40, 2)
    as_svg(stratcore.stratify(criteria).plot())
    stratcore.grow_tree(stratcore.dissimilarity(criteria.abs()), criteria.assign(side=criteria["x1"] > 1), repeats=1)
gc.freeze()
