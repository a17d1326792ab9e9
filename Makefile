PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dev,onnx,search,joblib,slurm,ray,pretrained

.PHONY: install run test lint bench experiments

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q src
	touch $@

run: install
	$(BIN)/python run.py task=iris

test: install
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

experiments: install
	$(BIN)/python experiments/results.py
