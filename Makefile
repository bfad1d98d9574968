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

.PHONY: book test lab benchmark clean

# Sphinx cannot see a change in kinkbook/, so every build runs every notebook.
book: $(READY)
	rm -rf _build
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest tests -n 2
	$(BIN)/pytest chapters --nbval --nbval-current-env -n 2 --dist loadscope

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
