PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed
	$(BIN)/camnet sweep demo

test: .venv/installed-test .venv/trackeval
	$(BIN)/pytest

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-benchmark
	$(BIN)/camnet benchmark

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "camnet needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "Installing camnet into .venv ..."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

# TrackEval's metrics need none of its requirements, and its OpenCV would overwrite the headless one.
.venv/trackeval: .venv/installed-test
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps trackeval==1.3.0
	@touch $@
