ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run lab test lint benchmark

run: .venv/installed
	$(BIN)/fairlab serve

lab: .venv/installed
	$(BIN)/fairlab lab

# Two workers of one thread each. A lesson's cells must stay in one worker.
test: .venv/installed
	. $(BIN)/activate && TQDM_DISABLE=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		pytest --nbval-lax --nbval-current-env --numprocesses 2 --dist loadscope --no-loadscope-reorder --doctest-modules $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed
	$(PIP) --editable ".[benchmark]"
	$(BIN)/python -m benchmarks $(ARGS)

# inFairness, a peer in the tests, pins old versions of packages that it does not need here.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable ".[test]"
	$(PIP) --no-deps inFairness==0.2.3
	touch $@
