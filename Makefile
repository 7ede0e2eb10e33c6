PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# Each test's subprocess would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(VENV)/installed
	$(BIN)/discordant compare --config examples/digits/compare.toml --out out

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -rs -n 2 --dist loadgroup

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# uv installs Prefect's many dependencies several times faster than pip.
$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable ".[dev]"
	touch $@ $(VENV)/installed
