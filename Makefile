PYTHON ?= python3
BIN := .venv/bin
PYTEST_ARGS ?=

.PHONY: demo test test-failures lint install

demo: .venv/installed
	$(BIN)/csa-dist train demo cluster.workers=2 --out runs/demo

# Tests that start Ray get a network with no route out, and are left out where none can be made.
test: .venv/installed-dev
	@if scripts/isolated true; then \
		scripts/isolated $(BIN)/pytest $(PYTEST_ARGS); \
	else \
		echo "Cannot make a network namespace, so the tests that start Ray are left out."; \
		$(BIN)/pytest -m "not ray and not slow" $(PYTEST_ARGS); \
	fi

test-failures: .venv/installed-dev
	scripts/isolated $(BIN)/pytest tests/cluster -m slow $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The release of torch that is tested, unless the environment has one already.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip show --quiet torch 2>/dev/null || $(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
