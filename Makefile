PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-plain lint lock

demo: .venv/.plain
	$(BIN)/foretell demo

test: .venv/.installed
	$(BIN)/python -m tests.warm_up
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile $(PYTEST_OPTIONS)

# The main job as a plain install runs it: no PyTorch, no Ray and no tools. After `make test`, its kernels are compiled.
test-plain: build/plain/.plain
	build/plain/bin/python -m tests.plain_install

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Foretell without extras, at the locked versions.
%/.plain: requirements.lock pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --no-compile --constraint requirements.lock --editable .
	touch $@

.venv/.installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# Needs uv. PyTorch's own dependencies differ between its CPU and GPU builds, so pip chooses those.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate --quiet \
		--output-file requirements.lock
	sed -i.old -E '/^(nvidia-|cuda-|triton)/d' requirements.lock && rm requirements.lock.old
