VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint benchmarks constraints
.PRECIOUS: $(VENV)/has-%

demo: $(VENV)/has-krein
	mkdir -p build/demo
	$(BIN)/python -c "import numpy, sklearn.datasets as sets; digits = sets.load_digits(); \
	numpy.savez('build/demo/digits.npz', X=digits.data, y=digits.target)"
	$(BIN)/krein run build/demo/digits.npz --metric braycurtis --out build/demo/run

test: $(VENV)/has-test
	$(BIN)/pytest -m "not slow"

test-slow: $(VENV)/has-test $(VENV)/has-test-slow
	$(BIN)/pytest -m slow

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/has-benchmark
	$(BIN)/python -m benchmarks --write

constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) --upgrade \
	--no-header --no-annotate --quiet --output-file constraints.txt

$(VENV)/has-krein: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/has-%: $(VENV)/has-krein
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
