PYTHON ?= python3
BIN := .venv/bin
FLOORS := build/floors
TORCH_VERSION := 2.13.0
TORCH := build/torch-$(TORCH_VERSION)

# Installs leave the bytecode to the first import. Without it, every process would compile SciPy.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-floors test-torch torch-pytest torch-mypy lint docs bench bench-quick bench-all

demo: .venv/installed
	$(BIN)/fastpsr demo

# The quick part of the tests. `test-long` is exactly the rest, and .ci/run runs both.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not long"

test-long: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m long

# The oldest releases have wheels only for older Pythons, so give this PYTHON=python3.11.
test-floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(PYTHON) tests/floors/pins.py > $(FLOORS)/pins.txt
	$(FLOORS)/bin/pip install --quiet --no-compile --only-binary :all: -r $(FLOORS)/pins.txt .
	$(FLOORS)/bin/python -I tests/floors/check.py

test-torch: .venv/installed-dev $(TORCH)/installed
	PYTHONPATH=$(TORCH) OMP_NUM_THREADS=1 $(MAKE) --jobs 2 torch-pytest torch-mypy

# The halves of test-torch, which take a core each.
torch-pytest:
	$(BIN)/python -m pytest tests/pytorch tests/engine/test_tensors.py fastpsr/torch \
		tests/released/test_examples.py::test_the_torch_example

torch-mypy:
	$(BIN)/mypy fastpsr/torch/*.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual, as a site. Open build/site/index.html.
docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/site

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed

bench-quick: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed --trials 6M

bench-all: bench
	$(BIN)/python -m benchmarks.against 275c8c3
	$(BIN)/python -m benchmarks.backends
	$(BIN)/python -m benchmarks.text_import
	$(BIN)/python -m benchmarks.paper
	$(BIN)/python -m benchmarks.resampling
	$(BIN)/python -m benchmarks.fusion
	$(BIN)/python -m benchmarks.tandem
	$(BIN)/python -m benchmarks.embeddings
	$(BIN)/python -m benchmarks.identification
	$(BIN)/python -m benchmarks.results
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.selection

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/installed

# Apart from .venv, so that `make test` and `make lint` show that nothing else needs torch.
$(TORCH)/installed: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --upgrade --target $(TORCH) torch==$(TORCH_VERSION)
	touch $@
