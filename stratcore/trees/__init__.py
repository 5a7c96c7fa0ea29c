"""Trees that explain dissimilarities by predictors."""
