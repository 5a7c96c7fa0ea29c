"""The tasks that compute: a name, a stage and a log line each."""

from stratcore.errors import counted
from stratcore.results import assignment
from stratcore.results.ingested_cases import ingested_dissimilarity
from stratcore.strata import comparison, experiment
from stratcore.strata import stages as strata
from stratcore.tasks.steps import step
from stratcore.trees import baselines, cases, forests, permanova
from stratcore.trees import stages as trees

normalize = step("normalize", strata.normalize, lambda done: f"Normalized {counted(len(done.samples), 'group')}")
choose_method = step("choose method", strata.choose_method, lambda done: f"The method is {done.options.method}")
stratify = step("stratify", strata.fit_groups, lambda done: f"Fitted {counted(len(done.fits), 'group')}")
decide = step("decide", strata.decide, lambda _: "Applied any overrides")
weigh_evidence = step("evidence", strata.weigh_evidence, lambda _: "Gathered the evidence on the weights")
bootstrap = step("bootstrap", strata.bootstrap, lambda _: "Refitted on resampled objects")
sensitivity = step("sensitivity", strata.sensitivity, lambda _: "Refitted on other criteria and scales")
compare = step("compare methods", comparison.compare, lambda done: f"Ran {', '.join(done.by_method)}")
run_settings = step("experiment", experiment.run_settings, lambda draws: f"Scored {counted(len(draws), 'fit')}")

measure = step("normalize", ingested_dissimilarity, lambda done: f"Prepared the response of {len(done):,} cases")
select_cases = step("select cases", cases.select_cases, lambda done: f"Kept {len(done.at):,} cases")
compute_matrix = step("dissimilarities", trees.compute_matrix, lambda _: "Measured the dissimilarities")
grow = step("grow", trees.grow, lambda done: f"Grew {done.unpruned.is_leaf.sum():,} leaves, to be pruned")
cross_validate = step("cross-validate", trees.cross_validate, lambda done: f"Tried {counted(len(done.curve), 'size')}")
analyse_groupings = step("permanova", permanova.analyse_groupings, lambda tests: f"Ran {counted(len(tests), 'test')}")
analyse_terms = step("permanova", permanova.analyse_terms, lambda done: f"Tested {counted(len(done.terms), 'term')}")
grow_forest = step("grow", forests.grow_forest, lambda done: f"Grew {done.options.trees:,} trees")
score_baselines = step("baselines", baselines.score_baselines, lambda _: "Scored the baselines on the tree's folds")

assign = step("assign", assignment.place_new, lambda _: "Placed the new objects")
