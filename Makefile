# Needs only Python and make. uv comes through pip if it is missing, and finds or fetches the
# Python in .python-version.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.uv/bin/uv)
SYNC = $(UV) sync --locked --inexact
BIN = .venv/bin
# PyTorch is about 3 GB, so the checks install it only with EXTRAS=--all-extras.
EXTRAS ?= --all-extras --no-extra neural
# uv installs no bytecode. With this set, as in many containers, every process would compile MLflow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test lint docs benchmark

install: | $(UV)
	$(SYNC) --no-dev --extra samples

run: install
	$(BIN)/scorbench run dataset=sample_movielens,sample_insteval

# TESTS="-m ''" adds the slow checks: see docs/development.md.
# Three workers keep two cores busy, because tests wait for subprocesses and for fsync.
test: lint
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(TESTS)

lint: | $(UV)
	$(SYNC) $(EXTRAS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2

# Builds the manual in site/. A broken link or a malformed docstring fails it.
# --strict ignores the docstring parser's warnings, so stderr is checked instead of the status.
docs: | $(UV)
	$(SYNC) --only-group docs
	@messages=$$($(BIN)/zensical build --clean --strict 2>&1 >/dev/null); echo "$$messages"; \
		test "$$messages" = "No issues found"

benchmark: | $(UV)
	$(SYNC) $(EXTRAS)
	$(BIN)/python benchmarks/run_all.py $(PARTS)

.uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .uv uv
