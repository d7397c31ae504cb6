# Each target builds what it needs in .venv, from Python 3.11 or later alone.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmark benchmark-hippocampus test-lowest clean

demo: $(VENV)/.base
	$(BIN)/popcode demo

test: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

benchmark: $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

# non_local_detector needs an older JAX and pandas, so it has an environment of its own.
benchmark-hippocampus:
	$(MAKE) VENV=$(VENV)/hippocampus $(VENV)/hippocampus/.hippocampus
	$(VENV)/hippocampus/bin/python -m benchmarks $(or $(ARGS),regimes clusterless)

# The tests at the lowest version of every dependency that pyproject.toml allows.
test-lowest: $(VENV)/.base
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct -e ".[all]" --group test
	$(VENV)/lowest/bin/pytest -n 2 --dist loadfile

clean:
	rm -rf $(VENV) site dist popcode-demo popcode-prosthesis

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet -e ".[all]" --group $*
	touch $@
