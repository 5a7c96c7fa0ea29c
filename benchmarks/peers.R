# The R peers. Each prints [each run's seconds, processor seconds, answer], timing only the work itself.
suppressMessages({library(TraMineR); library(vegan)})
load_table <- function(name) read.csv(paste0(name, ".csv"), row.names = 1, stringsAsFactors = TRUE)
report <- function(work, answer, repeats = 3) {
  seconds <- numeric(repeats)
  busy <- 0
  for (k in seq_len(repeats)) {
    times <- summary(system.time(result <- work()))
    seconds[k] <- times[["elapsed"]]
    busy <- busy + times[["user"]] + times[["system"]]
  }
  cat(sprintf("\n[[%s], %.6f, %.17g]\n", toString(sprintf("%.6f", seconds)), busy, answer(result)))
}
keep_matrix <- function(d) {
  writeBin(as.vector(as.matrix(d)), "matrix")
  0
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
} else if (name %in% c("sequence-tree", "permutation-tree", "om", "lcs", "hamming")) {
  s <- seqdef(load_table("table"))
  measure <- switch(name,
    om = function() seqdist(s, "OM", indel = 1, sm = "TRATE"),
    hamming = function() seqdist(s, "HAM"),
    function() seqdist(s, "LCS"))
  if (endsWith(name, "tree")) {
    d <- measure()
    test <- if (name == "sequence-tree") c(1, 1) else c(1000, 0.05)
    report(grow(d, min.size = 30, max.depth = 4, R = test[1], pval = test[2]), function(t) explained(d, t))
  } else report(measure, keep_matrix)
} else if (name %in% c("om-spell", "svr-spell", "dhd", "chi2")) {
  s <- seqdef(load_table("table"))
  report(switch(name,
    "om-spell" = function() seqdist(s, "OMspell", indel = 1, sm = "CONSTANT"),
    "svr-spell" = function() seqdist(s, "SVRspell"),
    dhd = function() seqdist(s, "DHD"),
    chi2 = function() seqdist(s, "CHI2", step = 1)), keep_matrix)
} else if (name == "channels") {
  both <- list(seqdef(load_table("table")), seqdef(load_table("second")))
  report(function() seqMD(both, "OM", indel = 1, sm = "TRATE", what = "diss"), keep_matrix)
} else if (name == "robust-aitchison") {
  x <- as.matrix(load_table("table"))
  report(function() {
    logs <- decostand(x, "rclr", impute = FALSE)
    vegdist(replace(logs, is.na(logs), 0), "euclidean")
  }, keep_matrix)
} else {
  x <- as.matrix(load_table("table"))
  report(switch(name,
    gower = function() cluster::daisy(x, "gower", warnType = FALSE),
    function() vegdist(x, name)), keep_matrix, 1)
}
