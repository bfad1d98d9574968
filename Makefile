PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# The matrices here are tiny, so BLAS threads would only compete with the engine's own.
export OPENBLAS_NUM_THREADS := 1
export OMP_NUM_THREADS := 1
export MKL_NUM_THREADS := 1
export VECLIB_MAXIMUM_THREADS := 1

# Results are shared within one build and its tests, and computed again in the next.
book test: export KINKBOOK_CACHE := $(CURDIR)/_build/results

.PHONY: book lint test extras lab benchmark clean

# Section 6 goes first, or notebooks that run side by side would each compile and compute it.
book: $(READY)
	rm -rf _build
	$(BIN)/python -c "from kinkbook.experiments.section6 import section6; section6(progress=True)"
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The build compiles the kernels and computes Section 6, so the tests find both done.
# The browser tests come last, so that a notice of a missing Chromium stays on the screen.
test: lint book
	$(BIN)/pytest tests --ignore tests/browser -n 2 --dist worksteal -rfEs
	$(BIN)/pytest chapters --nbval --nbval-current-env -n 2 --dist loadscope
	$(BIN)/pytest tests/browser -n 2 -rfEs

# Optional: without PyTorch, the tests that compare with it are skipped.
extras: $(READY)
	$(BIN)/python -m pip install --quiet torch==2.13.0

lab: $(READY)
	$(BIN)/jupyter-lab chapters/index.ipynb

benchmark: $(READY)
	$(BIN)/python -m benchmarks

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
