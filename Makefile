PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install

.PHONY: run test test-floors test-services test-on-services test-chaos test-operations lint baselines

run: .venv/.run
	$(BIN)/nullguard up --port $(PORT)

test: .venv/.dev
	$(BIN)/pytest

# The demo, on the lowest version that pyproject.toml allows of every package but torch.
test-floors: .venv/.floors
	PYTHONPATH=$(CURDIR)/.venv/floors $(BIN)/nullguard demo

# These start real PostgreSQL, PgBouncer, Redis, RabbitMQ, SeaweedFS and nginx: see .ci/run.
# The three parts spend much of their time waiting, so they run side by side.
test-services: .venv/.dev
	$(MAKE) --jobs=3 --keep-going --output-sync=target test-on-services test-chaos test-operations

test-on-services: .venv/.dev
	TEST_SERVICES=1 $(BIN)/pytest tests/registry tests/released tests/browser -k "not real_networks"

test-chaos: .venv/.dev
	$(BIN)/pytest tests/operations/test_chaos.py

test-operations: .venv/.dev
	$(BIN)/pytest $(filter-out %chaos.py,$(wildcard tests/operations/test_*.py))

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

baselines: .venv/.baselines

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Beside torch the diffusion extra is small, and its models are fetched only on first use.
.venv/.run: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[diffusion]"
	touch $@

.venv/.baselines: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[baselines]"
	$(INSTALL) --no-deps invisible-watermark==0.2.0
	touch $@ .venv/.run

.venv/.dev: .venv/.baselines
	$(INSTALL) --editable ".[dev]"
	touch $@

.venv/.floors: .venv/.run
	rm -rf .venv/floors
	$(BIN)/python .ci/floors.py > .venv/floors.txt
	$(INSTALL) --quiet --no-compile --target .venv/floors --requirement .venv/floors.txt
	touch $@
