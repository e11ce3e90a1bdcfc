# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs test-gpu bench-gpu

demo: .venv/has-core
	$(BIN)/rosenblatt demo

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

test-gpu: .venv/has-test .venv/has-gpu
	$(BIN)/python -m pytest tests/engine/gpu

bench-gpu: .venv/has-gpu-peers
	$(BIN)/python -m benchmarks.gpu

docs: .venv/has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

.PRECIOUS: .venv/has-%

# pip is installed last, so an environment without it is unfinished, and is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	    echo "rosenblatt needs Python 3.11 or later, and $(PYTHON) is older or missing." >&2; \
	    echo "Install a newer one, and name it, as in: make demo PYTHON=python3.12" >&2; \
	    exit 1; }
	$(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; }

$(BIN)/python: | $(BIN)/pip ;

.venv/has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-gpu-peers: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[gpu]" "jax[cuda13]"
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
