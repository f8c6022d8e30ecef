PYTHON ?= python3
VENV ?= .venv
LOWEST ?= .venv-lowest
BIN := $(VENV)/bin
# Compiling every module of every dependency takes minutes. Python compiles the few that are used as it meets them.
INSTALL := $(BIN)/pip install --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint

demo: $(VENV)/.installed
	$(BIN)/hastcw demo --out runs/demo --overwrite
	$(BIN)/hastcw report runs/demo --out runs/demo/report.html

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The tests, with every direct dependency at its lower bound. Old releases have no builds for new Pythons.
# The oldest torch compiles with setuptools, which --seed installs.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --seed --allow-existing --python 3.11 $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --upgrade --resolution lowest-direct --all-extras -r pyproject.toml
	$(BIN)/uv pip install --python $(LOWEST) --no-deps --editable .
	$(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install uv

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.installed
