# The version in .python-version if there is one, since every test runs on it.
FIND = -c 'import sys; assert sys.version_info >= (3, 14); print(sys.executable)' 2>/dev/null
PYTHON ?= $(or $(shell cd / && for v in $(shell cat .python-version) 3.15 3; do \
	python$$v $(FIND) && break; done),$(error selfdual needs Python 3.14 or later))
BIN := .venv/bin

.PHONY: demo test lint reports benchmarks

demo: .venv/.base  ## Set up .venv, and compare the three constructions
	$(BIN)/selfdual compare $(or $(NETWORK),chain) --report out/report.html

test: .venv/.dev
	$(BIN)/pytest -q -n auto $(TEST_OPTIONS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reports: .venv/.reports
	$(BIN)/python -m experiments

benchmarks: .venv/.reports
	$(BIN)/python -m experiments benchmarks

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@

.venv/.reports: .venv/.dev
	$(BIN)/python -m pip install -q -e ".[reports]"
	touch $@
