PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dev,onnx,search,joblib,slurm,ray,pretrained

.PHONY: install run test lint check-wheel bench experiments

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

check-wheel: install
	rm -rf dist
	$(BIN)/python -m build --wheel >/dev/null
	.ci/check-install "$(CURDIR)"/dist/*.whl $(PYTHON)

# DATA names a folder of real tables, series and images: see docs/performance.md.
bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python benchmarks/speed.py $(if $(DATA),--data "$(DATA)")
	$(BIN)/python benchmarks/tables.py
	$(BIN)/python benchmarks/scaling.py
	$(if $(DATA),$(BIN)/python benchmarks/quality.py "$(DATA)")
	$(if $(DATA),$(BIN)/python benchmarks/quality_series.py "$(DATA)")
	$(if $(DATA),$(BIN)/python benchmarks/quality_images.py "$(DATA)")

experiments: install
	$(BIN)/python experiments/results.py
