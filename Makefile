PYTHON ?= python3

.PHONY: run test lint

run: .venv/installed
	.venv/bin/pointserve serve $(ARGS)

test: .venv-dev/installed
	OMP_NUM_THREADS=1 .venv-dev/bin/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: .venv-dev/installed
	.venv-dev/bin/ruff check
	.venv-dev/bin/ruff format --check
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet torch==2.13.0 --editable ".[dev]"
	touch $@
