PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Compiling every module of every dependency takes minutes. Python compiles the few that are used as it meets them.
INSTALL := $(BIN)/pip install --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/hastcw demo --out runs/demo --overwrite
	$(BIN)/hastcw report runs/demo --out runs/demo/report.html

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.installed
