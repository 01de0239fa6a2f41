PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install

.PHONY: run test lint baselines

run: .venv/.run
	$(BIN)/nullguard up --port $(PORT)

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

baselines: .venv/.baselines

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.baselines: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[baselines]"
	$(INSTALL) --no-deps invisible-watermark==0.2.0
	touch $@ .venv/.run

.venv/.dev: .venv/.baselines
	$(INSTALL) --editable ".[dev]"
	touch $@
