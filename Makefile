PYTHON ?= python3
BIN = .venv/bin
# The peers need Python 3.12 or later, and live apart from the product.
PEERS_PYTHON ?= $(PYTHON)
PEERS = .venv-peers/bin
SUITE ?= boosting

.PHONY: demo test lint benchmark

demo: .venv/product
	$(BIN)/hedgerow demo

test: .venv/tools
	$(BIN)/pytest -n auto

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv-peers/peers
	$(PEERS)/python benchmarks/run.py $(SUITE) $(ONLY) $(if $(DATA),--data $(DATA))

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv-peers/peers: pyproject.toml benchmarks/requirements.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	$(PEERS)/pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@
