# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs test-gpu bench-gpu

demo: .venv/has-core
	$(BIN)/rosenblatt demo

test: .venv/has-test
	$(BIN)/python -m pytest

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

test-gpu: .venv/has-test .venv/has-gpu
	$(BIN)/python -m pytest tests/test_gpu*.py

bench-gpu: .venv/has-gpu-peers
	$(BIN)/python -m benchmarks.gpu

docs: .venv/has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

.PRECIOUS: .venv/has-%

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-gpu-peers: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[gpu]" "jax[cuda13]"
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
