PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench clean

demo: $(VENV)/.has-examples
	$(BIN)/python examples/digits.py

# One thread each, or the workers' idle BLAS threads spin against each other. Bytecode is
# kept, since many tests start a process.
test: $(VENV)/.has-torch-backend
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy --strict unified backends gradients conformance

bench: $(VENV)/.has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-torch-backend: examples/torch_backend/pyproject.toml $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --no-deps --editable examples/torch_backend
	touch $@

# One stamp per extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
