PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint soak

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

# With an empty environment and home, so that no cluster of yours is found.
demo: $(VENV)/.installed
	env -i HOME=/nonexistent TERM="$$TERM" $(BIN)/swcctl get
	env -i HOME=/nonexistent TERM="$$TERM" $(BIN)/swcctl explain relaystatus/foo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About 13 minutes. For a shorter one: make soak SOAK="--minutes 2 --objects 200"
soak: $(VENV)/.dev
	$(BIN)/python -m benchmarks.soak $(SOAK)
