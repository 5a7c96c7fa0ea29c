# The R peers. Each prints [seconds, answer], timing only the work itself.
suppressMessages({library(TraMineR); library(vegan)})
load_table <- function(name) read.csv(paste0(name, ".csv"), row.names = 1, stringsAsFactors = TRUE)
report <- function(work, answer, repeats = 3) {
  seconds <- numeric(repeats)
  for (k in seq_len(repeats)) seconds[k] <- system.time(result <- work())[["elapsed"]]
  cat(sprintf("\n[%.6f, %.17g]\n", median(seconds), answer(result)))
}
explained <- function(d, tree) {
  within <- tapply(seq_len(nrow(d)), disstreeleaf(tree), function(g) sum(d[g, g]^2) / length(g))
  1 - sum(within) / (sum(d^2) / nrow(d))
}
grow <- function(d, ...) {
  x <- load_table("predictors")
  formula <- reformulate(names(x), "d")
  function() disstree(formula, data = x, squared = TRUE, ...)
}

name <- commandArgs(TRUE)[1]
if (name == "tree") {
  d <- as.matrix(vegdist(load_table("table")))
  report(grow(d, min.size = 5, max.depth = 5, R = 1, pval = 1), function(t) explained(d, t), 1)
} else if (name == "adonis2") {
  d <- vegdist(load_table("table"))
  x <- load_table("predictors")
  report(function() adonis2(d ~ ., x, by = "margin", parallel = 2), function(t) sum(t$F, na.rm = TRUE), 1)
} else if (name %in% c("permutation-tree", "om", "lcs", "hamming")) {
  s <- seqdef(load_table("table"))
  measure <- switch(name,
    om = function() seqdist(s, "OM", indel = 1, sm = "TRATE"),
    hamming = function() seqdist(s, "HAM"),
    function() seqdist(s, "LCS"))
  if (name == "permutation-tree") {
    d <- measure()
    report(grow(d, min.size = 30, max.depth = 4, R = 1000, pval = 0.05), function(t) explained(d, t))
  } else report(measure, function(d) sum(d) / 2)
} else {
  x <- as.matrix(load_table("table"))
  report(switch(name,
    gower = function() cluster::daisy(x, "gower", warnType = FALSE),
    function() vegdist(x, name)), sum, 1)
}
