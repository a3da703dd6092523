PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: install demo test test-lowest lint

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/ernie-kit demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

$(LOWEST)/.installed: pyproject.toml constraints.txt .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --requirement $(LOWEST)/pins.txt --editable . hypothesis openpyxl pytest pytest-xdist
	touch $@

# The quick part of the tests needs no real data, and leaves out the docs' commands and the kills.
test-lowest: $(LOWEST)/.installed
	env -u ERNIE_KIT_DATA -u PYTHONPATH OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 8 \
		--dist loadfile --ignore tests/test_docs.py --ignore tests/test_faults.py -k "not stop_with_it"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
