PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-clients lint docs requirements

demo: .venv/base  ## Serve sample data on port 10004
	$(BIN)/mcp-hub-mcp --demo

test: .venv/dev  ## Four at a time even on two cores, since tests mostly wait for a process
	$(BIN)/python -m compileall -q src mock_hub
	$(BIN)/pytest -n 4 --dist loadfile --ignore tests/clients

test-clients: .venv/dev  ## Other people's clients and servers. One at a time: they give ours only seconds to start
	tests/clients/loopback-only $(BIN)/pytest tests/clients

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/dev  ## Rewrite docs/tools.md and the schema snapshots
	$(BIN)/python -m tests.toolsets.reference

requirements: .venv/dev  ## Pin the base install for every supported system
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make requirements" \
		pyproject.toml --output-file requirements.txt

.venv/base: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 …")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	@touch $@

.venv/dev: .venv/base
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e ".[dev]"
	@touch $@
