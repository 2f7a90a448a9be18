PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
INSTALL := pip install --quiet --disable-pip-version-check
# Tests start many processes, which are quicker with bytecode kept and with one thread each.
TEST_ENV := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
TRACKEVAL := --no-deps trackeval==1.3.0

.PHONY: demo test test-lowest lint benchmark

demo: .venv/installed
	$(BIN)/camnet sweep demo

test: .venv/installed-test .venv/trackeval
	$(TEST_ENV) $(BIN)/pytest --numprocesses 2 --dist worksteal

test-lowest: $(LOWEST)/installed
	$(TEST_ENV) $(LOWEST)/bin/pytest --numprocesses 2 --dist worksteal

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
	$(BIN)/$(INSTALL) --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/$(INSTALL) --editable '.[$*]'
	@touch $@

# TrackEval's metrics need none of its requirements, and its OpenCV would overwrite the headless one.
.venv/trackeval: .venv/installed-test
	$(BIN)/$(INSTALL) $(TRACKEVAL)
	@touch $@

# Each "name>=version" in pyproject.toml is pinned to that version, so bounds that conflict fail here.
$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -oE '"[A-Za-z][^" ]*>=[^",]+' $< | sed 's/"//; s/\[.*\]//; s/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/$(INSTALL) --constraint $(LOWEST)/pins.txt --editable '.[test]'
	$(LOWEST)/bin/$(INSTALL) $(TRACKEVAL)
	@touch $@
