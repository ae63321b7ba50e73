PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: demo test test-bounds test-packaging lint benchmark endurance accuracy papers reference docs wheel

demo: .venv/.base
	$(BIN)/sidewatch demo

test: .venv/.test
	$(BIN)/sidewatch doctor
	$(BIN)/pytest -n 2 --dist worksteal

# Every kernel is compiled again, with each index checked.
test-bounds: .venv/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/kernels tests/core/test_streaming.py tests/core/test_budget.py \
		tests/core/test_shapes.py tests/formats/test_every_format.py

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
	$(BIN)/python -m benchmarks.navigation
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.review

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
