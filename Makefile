PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow lint openapi install lock

run: install
	$(BIN)/foldstack serve --demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

# The tests that build something or need other programs. .ci/install installs those.
test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: install
	$(BIN)/python -m foldstack.api > openapi.json

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

# Pins what pyproject.toml asks for. Pass ARGS=--upgrade to move to newer versions.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --output-file requirements.txt
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --group dev --constraint requirements.txt \
		--output-file requirements-dev.txt
