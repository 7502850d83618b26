PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run lab test lint benchmark

run: .venv/installed
	$(BIN)/fairlab serve

lab: .venv/installed
	$(BIN)/fairlab lab

test: .venv/installed
	TQDM_DISABLE=1 PATH="$(CURDIR)/$(BIN):$$PATH" pytest --nbval-lax --nbval-current-env

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# inFairness pins old versions of packages that it does not need here.
benchmark: .venv/installed
	$(PIP) --editable ".[benchmark]"
	$(PIP) --no-deps inFairness==0.2.3
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable ".[test]"
	touch $@
