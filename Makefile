PYTHON ?= python3
VENV := .venv
# The pinned versions have no wheels for Python 3.15, which gets the newest ones instead.
CONSTRAINTS := $(shell $(PYTHON) -c 'import sys; print("constraints.txt" * (sys.version_info < (3, 15)))')
BIN := $(VENV)/bin

.PHONY: demo test test-lowest lint bench fuzz soak deploy-check old-kafka-check constraints

demo: $(VENV)/.local
	@$(BIN)/logitd demo $(ARGS)

test: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/logitd compile
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

test-lowest: build/lowest.txt
	$(MAKE) test VENV=build/venv-lowest CONSTRAINTS=$<

# Pins each dependency to its lower bound.
build/lowest.txt: pyproject.toml
	mkdir -p build
	grep -oE '"[a-z0-9-]+(\[[a-z0-9,]+\])?>=[0-9.]+' $< | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > $@

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

fuzz: $(VENV)/.test
	$(BIN)/python -m tests.fuzz $(ARGS)

soak: $(VENV)/.test
	$(BIN)/python -m tests.soak $(ARGS)

deploy-check: $(VENV)/.test
	$(BIN)/pytest tests/deploy/check_cluster.py tests/deploy/check_image.py $(ARGS)

old-kafka-check: $(VENV)/.test
	$(BIN)/pytest tests/faults/check_old_kafka.py $(ARGS)

# Pins the newest version of every dependency.
constraints:
	rm -rf build/pins
	$(PYTHON) -m venv build/pins
	build/pins/bin/pip install --quiet ".[test,lint,bench]"
	build/pins/bin/pip freeze --exclude logitd > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "logitd needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# Installs logitd with one extra.
$(VENV)/.%: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	@echo "Installing logitd[$*] into $(VENV) ..."
	@$(BIN)/pip install --quiet $(addprefix --constraint=,$(CONSTRAINTS)) --editable ".[$*]"
	@touch $@
