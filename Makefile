PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo platform screenshot generate bytecode test test-quick lint check-install soak bench lab lab-check lab-drive

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/swcctl demo

# For docs/controllers.md, which names the programs that must be on PATH.
platform: $(VENV)/.dev
	$(BIN)/python -m tests.support.platform

screenshot: $(VENV)/.installed
	$(BIN)/python docs/screenshot.py

generate: $(VENV)/.installed
	$(BIN)/python -m swcctl.cli.generate.files

check-install: $(VENV)/.dev
	rm -rf dist
	$(BIN)/python -m build --sdist --wheel . >/dev/null
	PYTHON=$(PYTHON) .ci/check-install dist/*.whl dist/*.tar.gz "git+file://$(CURDIR)"

# Many tests start swcctl anew, which is slow without bytecode, and PYTHONDONTWRITEBYTECODE may be set.
bytecode: $(VENV)/.dev
	$(BIN)/python -m compileall -q swcctl controllers

test: bytecode
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-quick: bytecode
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal --quick

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About 13 minutes. For a shorter one: make soak SOAK="--minutes 2 --objects 200"
soak: $(VENV)/.dev
	$(BIN)/python -m benchmarks.soak $(SOAK)

# About 16 minutes, on a quiet machine with Go, jq, wrk and kcp. For a part: make bench BENCH="--only cold"
bench: $(VENV)/.dev
	$(BIN)/pip install --quiet -e '.[bench]'
	$(BIN)/python -m benchmarks.speed $(BENCH)

# A cluster with a real kubelet inside QEMU, until Ctrl-C. docs/lab.md says what it needs.
lab: $(VENV)/.dev
	$(BIN)/python -m lab up

# Breaks workloads in that cluster and judges each triage. For a part: make lab-check LAB="sound memory"
lab-check: $(VENV)/.dev
	$(BIN)/python -m lab check $(LAB)

# Has `fix` mend faults in it, and `wait` gate rollouts.
lab-drive: $(VENV)/.dev
	$(BIN)/python -m lab drive
