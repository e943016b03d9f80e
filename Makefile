# Each target sets up what it needs in .venv, given only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOCK := requirements.lock
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --quiet

.PHONY: demo test lint wheel lock

demo: $(VENV)/base.installed
	$(BIN)/tidegate demo

test: $(VENV)/dev.installed
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/dev.installed
	$(BIN)/python -m build --wheel

# Needs uv. Keeps the versions already pinned; `make lock UPGRADE=--upgrade` moves them.
lock:
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file $(LOCK) $(UPGRADE)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tidegate needs Python 3.11 or later: name one, as in make demo PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/base.installed: pyproject.toml $(LOCK) | $(BIN)/python
	@echo "Installing Tidegate in $(VENV)"
	@$(INSTALL) --constraint $(LOCK) --editable .
	@touch $@

$(VENV)/dev.installed: $(VENV)/base.installed
	@echo "Installing the development tools in $(VENV)"
	@$(INSTALL) --requirement $(LOCK)
	@touch $@
