# Writes vegan.json. From the project's root: Rscript tests/reference/vegan.R
suppressMessages(library(vegan))
set.seed(1)
table_of <- function(name) read.csv(file.path("../shared/data/ecology", name), row.names = 1, na.strings = "")
models <- list(
  c("mite", "SubsDens"), c("mite", "WatrCont + SubsDens + Shrub + Topo"), c("mite", "Topo * WatrCont + Substrate"),
  c("mite", "Shrub * Topo"), c("dune", "Management * A1"), c("dune", "Management + Management:Use")
)
adonis <- list()
for (model in models) for (by in c("terms", "margin")) {
  d <- vegdist(table_of(paste0(model[1], "_species.csv")))
  found <- adonis2(as.formula(paste("d ~", model[2])), table_of(paste0(model[1], "_env.csv")), by = by, permutations = 9999)
  adonis[[length(adonis) + 1]] <- list(
    data = model[1], terms = model[2], by = by, rows = rownames(found), df = found$Df, sums = found$SumOfSqs, f = found$F,
    p = found[["Pr(>F)"]]
  )
}
dispersion <- lapply(list(c("mite", "Shrub"), c("mite", "Topo"), c("dune", "Management")), function(model) {
  groups <- table_of(paste0(model[1], "_env.csv"))[[model[2]]]
  found <- betadisper(vegdist(table_of(paste0(model[1], "_species.csv"))), groups, type = "centroid")
  list(data = model[1], groups = model[2], f = anova(found)$F[1], distances = as.list(tapply(found$distances, groups, mean)))
})
jsonlite::write_json(
  list(vegan = format(packageVersion("vegan")), adonis2 = adonis, betadisper = dispersion), "tests/reference/vegan.json",
  auto_unbox = TRUE, digits = NA, na = "null"
)
