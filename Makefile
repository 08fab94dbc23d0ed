PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo up test lint soak train install install-dev lock asyncapi

demo: install  ## Identify simulated letters from end to end
	$(BIN)/mailprint demo

up: install  ## Run the whole system until Ctrl-C
	$(BIN)/mailprint up

test: lint  ## Lint, types and tests
	$(BIN)/pytest

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: install-dev  ## The long fault and scale tests
	$(BIN)/pytest -m soak

train: install-dev  ## Fit every shipped weight anew; ARGS="--only scales" fits one file
	$(BIN)/pip install --quiet --disable-pip-version-check torch==2.16.0
	$(BIN)/python -m training $(ARGS)

lock: install-dev  ## Pin what pyproject.toml asks for; ARGS=--upgrade takes newer releases
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.15 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock $(ARGS)

asyncapi: install  ## Describe the messages anew after a change to their types
	$(BIN)/python -m mailprint.broker.asyncapi >docs/asyncapi.json

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Python 3.15 or newer is needed: try make PYTHON=python3.15")'
	@echo "Installing Mailprint into $(VENV)"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable ".[local]"
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock
	@touch $@
