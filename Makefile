PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-packaging lint benchmark endurance accuracy papers reference docs wheel

demo: .venv/.base
	$(BIN)/sidewatch demo

test: .venv/.test
	$(BIN)/sidewatch doctor
	$(BIN)/pytest -n 2

test-packaging: .venv/.test
	$(BIN)/pytest -n 2 -m packaging

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.benchmarks
	$(BIN)/python -m benchmarks.speed

endurance: .venv/.benchmarks
	$(BIN)/python -m benchmarks.endurance

accuracy: .venv/.benchmarks .venv/.train
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.simulated

papers: .venv/.benchmarks
	$(BIN)/python -m benchmarks.papers

reference: .venv/.test
	$(BIN)/python -m tests.reference

docs: .venv/.base
	$(BIN)/python docs/reference.py

wheel: $(BIN)/python
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# One stamp for each extra.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
