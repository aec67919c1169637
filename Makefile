PYTHON ?= python3
# The torch that CI and the benchmarks run. Pass another version, or a wheel for your GPU.
TORCH ?= torch==2.13.0
# The folder that holds simdevice.py.
SIMDEVICE ?= ../shared/tools
BIN := .venv/bin
SPARSE := .venv-sparse
UV := .venv-uv/bin/uv
# What the suite uses, without the peers: their requirements would hold ours back.
TESTED := .[plot,text,rdata,metabolic]

.PHONY: demo test lint docs test-install test-sparse test-newest test-oldest test-spawn test-simulated

demo: .venv/.installed
	$(BIN)/hmn demo

test: lint
	$(BIN)/pytest

# The loader's tests with every worker spawned, as on macOS and Windows.
test-spawn: .venv/.dev-installed
	MALLOC_PERTURB_=85 $(BIN)/pytest tests/loader --start-method spawn

# The tests for CUDA on a stand-in device. It needs a process of its own, and says nothing of a GPU.
test-simulated: .venv/.dev-installed
	PYTHONPATH=$(SIMDEVICE) $(BIN)/pytest -p simdevice

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev-installed
	$(BIN)/sphinx-build -q -W -E docs docs/_build

test-install: .venv/.dev-installed
	bash .ci/check-install

# The suite on the oldest supported torch, with torch-sparse and torch-scatter. Needs micromamba:
# conda-forge has them built, where pip would compile for half an hour.
test-sparse: $(SPARSE)/.installed
	$(SPARSE)/bin/python -c "import torch_scatter, torch_sparse"
	$(SPARSE)/bin/python -m pytest

# The suite on the newest versions that pyproject.toml allows, as a new user gets them today.
test-newest: RESOLUTION := highest
# The suite on the lower bounds. They were released for Python 3.11, so PYTHON must be that.
test-oldest: RESOLUTION := lowest-direct
test-newest test-oldest: test-%: $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-$*
	$(UV) pip install --quiet --python .venv-$* --resolution $(RESOLUTION) \
		--editable '$(TESTED)' 'pytest>=8'
	.venv-$*/bin/python -m pytest

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(SPARSE)/.installed: pyproject.toml
	micromamba create --yes --quiet --prefix ./$(SPARSE) --channel conda-forge \
		python=3.11 pip 'pytorch=2.8*=cpu*' pytorch_sparse pytorch_scatter
	$(SPARSE)/bin/python -m pip install --quiet --editable '$(TESTED)' pytest
	touch $@
