PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
DOCS_TOOLS := .venv-docs
DOCS := build/docs

.PHONY: run test test-slow test-lowest lint docs openapi install lock

run: .venv/serving
	$(BIN)/foldstack serve --demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

# The tests that build something or need other programs. .ci/install installs those.
# Many of them wait for a time-out, so three at a time keep two cores busy.
test-slow: install
	$(BIN)/pytest -m slow -n 3 --dist loadfile

# The tests on the oldest dependencies that pyproject.toml allows, with the newest tools that
# fit them. numba's cache would otherwise lie beside the source, shared with .venv.
# openapi.json is what the locked FastAPI and pydantic write, and others word it differently.
# The page, the manual, awkward tables and simulations drive code that has tests of its own.
test-lowest: $(LOWEST)/installed
	NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)/numba" $(LOWEST)/bin/pytest -n 2 --dist loadfile \
		--ignore tests/server/web --ignore tests/docs --ignore tests/training/test_claims.py \
		--ignore tests/server/http/test_awkward_tables.py --ignore tests/evaluation/test_verdicts.py \
		-k "not test_the_committed_document_is_current"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site with search. A broken link or anchor fails the build. The pages are copied
# with the repository's layout, so that the same links work in both.
docs: $(DOCS_TOOLS)/installed
	rm -rf $(DOCS)/pages $(DOCS)/site
	mkdir -p $(DOCS)/pages
	cp -R README.md CHANGELOG.md docs $(DOCS)/pages
	cp mkdocs.yml $(DOCS)
	PYTHONPATH="$(CURDIR)/service" $(DOCS_TOOLS)/bin/zensical build --clean -f $(DOCS)/mkdocs.yml
	@echo "To read it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory $(DOCS)/site 8001"

openapi: install
	$(BIN)/python -m foldstack.server.http > openapi.json

install: .venv/installed

# Installs skip byte-compiling, since few of the modules are ever imported. Python must then be
# free to keep what it compiles, or every process would compile them again.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile

# Only what serving needs: no extras and no development tools.
.venv/serving: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --constraint requirements.txt --editable .
	touch $@

.venv/installed: .venv/serving requirements-dev.txt
	$(PIP_INSTALL) --requirement requirements-dev.txt
	touch $@

# Apart from .venv, since the reference is read from the source without importing it.
$(DOCS_TOOLS)/installed: requirements-docs.txt
	$(PYTHON) -m venv $(DOCS_TOOLS)
	$(DOCS_TOOLS)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

# Made anew each time, as uv keeps any installed version that is allowed, even if not the lowest.
$(LOWEST)/installed: pyproject.toml | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--requirement pyproject.toml --all-extras
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) > $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/versions.txt \
		--group dev --editable .
	touch $@

# Pins what pyproject.toml asks for. Pass ARGS=--upgrade to move to newer versions.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --output-file requirements.txt
	$(COMPILE) $(ARGS) pyproject.toml --all-extras --group dev --constraint requirements.txt \
		--output-file requirements-dev.txt
	$(COMPILE) $(ARGS) --group docs --constraint requirements-dev.txt \
		--output-file requirements-docs.txt
