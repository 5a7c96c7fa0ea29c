VERSION := $(file < .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo install test test-quick test-all lint benchmarks study pictures constraints

demo: install
	$(BIN)/stratcore run data/jobs.toml

install: .venv/installed

# Two workers fill two cores, so BLAS's own threads would only wait for each other.
test test-all test-quick: export OPENBLAS_NUM_THREADS := 1
test: SELECTED := -m "not slow"
test test-all: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -q $(SELECTED)
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest --numprocesses 2 -m twin -q

QUICK := cases design designs dissimilarities life_courses linstrat misleading permanova reading selecting strata_methods trees
test-quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 -q -m "not slow and not on_prefect" $(QUICK:%=tests/test_%.py)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/installed-dev .peers/r .peers/python .peers/s3
	$(BIN)/python benchmarks/run.py $(ONLY)

study: install
	$(BIN)/python benchmarks/study.py

pictures: .venv/installed-dev
	$(BIN)/python docs/pictures/draw.py

constraints: .venv/installed-dev
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

$(BIN)/python$(VERSION):
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(PIP) --editable '.[dev]'
	touch $@ .venv/installed

.peers/r:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge r-traminer r-vegan

.peers/s3:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge seaweedfs

# Sequenzo's builds for later Pythons crash on processors without AVX-512.
.peers/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=3.12 pip
	$@/bin/pip install --quiet scikit-bio numba sequenzo dtaidistance
