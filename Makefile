# Every target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/has-nervo
	mkdir -p build
	$(BIN)/nervo train examples/penguins.csv --target species -o build/penguins.nervo
	$(BIN)/nervo predict build/penguins.nervo examples/penguins.csv --keep species -o build/penguins.csv
	head -n 4 build/penguins.csv

test: .venv/has-dev
	$(BIN)/pytest -n auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python benchmarks/speed.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-nervo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
