PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NEWEST_PYTHON ?= 3.14
NEWEST ?= .venv-newest

# What a new Python, JAX or NumPy is likely to break.
VERSION_TESTS := tests/backends/jax tests/backends/test_updates_in_place.py \
	tests/unified/numpy_calls tests/unified/support tests/unified/tensor \
	tests/unified/interface/test_ownership.py tests/unified/graph/test_function_signatures.py \
	tests/unified/ops/test_xla_differences.py tests/unified/bridges/test_as_jax.py \
	tests/unified/runtime/test_devices.py tests/unified/runtime/test_precision.py \
	tests/unified/wrap_numpy/test_numpy_meaning.py tests/unified/wrap_numpy/test_wrapped_calls.py \
	tests/unified/wrap_numpy/test_python_control_flow.py

# The modules that an install compiles, and the tests that also run without that.
DECLARATIONS := $(wildcard unified/*/*.pxd unified/*/*/*.pxd)
HOT_MODULES := $(DECLARATIONS) $(DECLARATIONS:.pxd=.py)
CORE_TESTS := tests/test_public_api.py tests/unified/autodiff tests/unified/extend \
	tests/unified/interface tests/unified/tensor tests/unified/graph/test_quick_calls.py \
	tests/backends/test_updates_in_place.py
UNCOMPILED := build/uncompiled

EXAMPLE_BACKENDS := examples/torch_backend examples/mlx_backend

# One thread each, or the workers' idle BLAS threads spin against each other. Bytecode is
# kept, since many tests start a process.
TEST_ENV := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=
PYTEST := -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-uncompiled test-newest lint bench clean

demo: $(VENV)/.has-examples
	$(BIN)/python examples/digits.py

test: $(VENV)/.has-example-backends
	$(TEST_ENV) $(BIN)/python $(PYTEST)

test-uncompiled: $(VENV)/.has-example-backends
	rm -rf $(UNCOMPILED) && mkdir -p $(UNCOMPILED)
	tar -cf - --exclude '*.so' unified backends gradients conformance tests pyproject.toml \
		| tar -xf - -C $(UNCOMPILED)
	cd $(UNCOMPILED) && PYTHONPATH=$$PWD $(TEST_ENV) $(abspath $(BIN))/python $(PYTEST) $(CORE_TESTS)

test-newest: | $(NEWEST)/bin/python
	$(NEWEST)/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager \
		--editable ".[test-newest]"
	$(TEST_ENV) $(NEWEST)/bin/python $(PYTEST) $(VERSION_TESTS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy --strict unified backends gradients conformance

bench: $(VENV)/.has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) $(NEWEST) build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find unified -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(NEWEST)/bin/python:
	micromamba create --yes --quiet --prefix $(abspath $(NEWEST)) --channel conda-forge \
		python=$(NEWEST_PYTHON) pip

$(VENV)/.has-example-backends: $(EXAMPLE_BACKENDS:=/pyproject.toml) $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --no-deps $(addprefix --editable ,$(EXAMPLE_BACKENDS))
	touch $@

# One stamp per extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml $(HOT_MODULES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
