PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test lint

run: .venv/.run
	$(BIN)/nullguard up --port $(PORT)

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev,evaluate]"
	touch $@ .venv/.run
