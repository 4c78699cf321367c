PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test lint crashes reference

demo: install
	$(BIN)/sigmavortex demo

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later. Name it, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_OPTIONS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

crashes: install
	$(BIN)/pytest tests/crashes --all-crashes

reference: install
	PATH="$(CURDIR)/$(BIN):$$PATH" bash results/reference/regenerate.sh
