# Writes traminer.json. From the project's root: Rscript tests/reference/traminer.R
# gappy.csv is made up: two channels with gaps and unequal lengths.
suppressMessages(library(TraMineR))
tables <- list(
  mvad = read.csv("../shared/data/sequences/mvad.csv", row.names = 1),
  gappy = read.csv("tests/reference/gappy.csv", row.names = 1, na.strings = "")
)
steps <- list(mvad = 14:85, gappy = 2:13)
found <- list()
keep <- function(data, options, weighted, d) {
  found[[length(found) + 1]] <<- list(
    data = data, options = options, weighted = weighted, sum = sum(d) / 2, squares = sum(d^2) / 2, first_row = unname(d[1, 2:8])
  )
}
ours <- c(none = "none", auto = "auto", maxlength = "maxlength", gmean = "gmean", maxdist = "maxdist", YujianBo = "yujianbo")
suppressWarnings(suppressMessages(for (data in names(tables)) for (weighted in c(FALSE, TRUE)) {
  defined <- function(columns = steps[[data]], ...) seqdef(tables[[data]], columns, weights = if (weighted) tables[[data]]$weight, ...)
  s <- defined()
  even <- defined(right = NA)
  add <- function(options, ..., of = s) keep(data, options, weighted, seqdist(of, ..., with.missing = TRUE))
  add(list(metric = "om", substitution = "transition-rates"), "OM", indel = 1, sm = "TRATE")
  add(list(metric = "dhd"), "DHD", of = even)
  for (period in c(1, 5, 0)) add(list(metric = "chi2", period = period), "CHI2", step = if (period) period else ncol(s))
  if (data == "gappy") {
    both <- list(s, defined(14:25))
    channels <- c("w1:w12", "f1:f12")
    keep(data, list(metric = "om", substitution = "transition-rates", channels = channels), weighted,
         seqMD(both, "OM", indel = 1, sm = "TRATE", what = "diss", fill.with.miss = FALSE))
    keep(data, list(metric = "dhd", channels = channels), weighted,
         seqMD(list(even, defined(14:25, right = NA)), "DHD", sm = "TRATE", cval = 4, miss.cost = 4, what = "diss"))
    if (!weighted) keep(data, list(metric = "lcs", channels = channels), weighted,
         seqMD(both, "OM", indel = 1, sm = "CONSTANT", what = "diss", fill.with.miss = FALSE))
  }
  if (weighted) next
  add(list(metric = "svr-spell"), "SVRspell")
  add(list(metric = "om-spell"), "OMspell", indel = 1, sm = "CONSTANT")
  rates <- seqcost(s, "TRATE", with.missing = TRUE)$sm
  for (norm in if (data == "gappy") names(ours) else "auto") {
    n <- ours[[norm]]
    add(list(metric = "om", substitution = "transition-rates", indel = 1.5, norm = n), "OM", indel = 1.5, sm = rates, norm = norm)
    add(list(metric = "om-spell", substitution = "transition-rates", indel = 1.5, expansion = 0.2, norm = n),
        "OMspell", indel = 1.5, sm = rates, expcost = 0.2, norm = norm)
    add(list(metric = "lcs", norm = n), "LCS", norm = norm)
    if (norm != "gmean") add(list(metric = "dhd", norm = n), "DHD", norm = norm, of = even)
    add(list(metric = "hamming", trailing_gaps = "state", norm = n), "HAM", norm = norm, of = even)
  }
}))
d <- suppressMessages(seqdist(seqdef(tables$mvad, steps$mvad), "LCS"))
typical <- suppressMessages(dissrep(d, weights = tables$mvad$weight))
jsonlite::write_json(
  list(traminer = format(packageVersion("TraMineR")), distances = found,
       representatives = list(ids = rownames(tables$mvad)[typical], coverage = tail(attr(typical, "Statistics")[["nb(%)"]], 1) / 100)),
  "tests/reference/traminer.json", auto_unbox = TRUE, digits = NA
)
