PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dev,onnx,search,joblib,slurm,ray,pretrained,mlflow,wandb
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: install run test lint check-wheel bench experiments

install: .venv/installed

# Makes .venv anew if it does not work, or if its first installation was cut short.
.venv/core: pyproject.toml constraints.txt $(BIN)/python
	@if [ -e .venv/unfinished ] || \
	  ! { $(BIN)/python $(IS_SUPPORTED) && $(BIN)/python -m pip --version; } >/dev/null 2>&1; then \
	  $(PYTHON) $(IS_SUPPORTED) || { \
	    echo "trainkit needs Python 3.11 to 3.14, and $(PYTHON) is $$($(PYTHON) --version 2>&1)."; \
	    echo "Name another, as in: make run PYTHON=python3.12"; exit 1; } >&2; \
	  $(PYTHON) -m venv --clear .venv && touch .venv/unfinished; \
	fi
	$(PIP_INSTALL) .
	$(BIN)/python -m compileall -q src
	@rm -f .venv/unfinished && touch $@

$(BIN)/python: ;

.venv/installed: .venv/core
	$(PIP_INSTALL) ".[$(EXTRAS)]"
	@touch $@

run: .venv/core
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
	$(PIP_INSTALL) ".[bench]"
	$(BIN)/python benchmarks/speed.py $(if $(DATA),--data "$(DATA)")
	$(BIN)/python benchmarks/sweeps.py --shapes $(if $(DATA),--housing "$(DATA)/tables/housing.csv")
	$(BIN)/python benchmarks/tables.py
	$(BIN)/python benchmarks/scaling.py
	$(if $(DATA),$(BIN)/python benchmarks/quality.py "$(DATA)")
	$(if $(DATA),$(BIN)/python benchmarks/quality_series.py "$(DATA)")
	$(if $(DATA),$(BIN)/python benchmarks/quality_images.py "$(DATA)")

experiments: install
	$(BIN)/python experiments/results.py
