PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-lowest lint benchmark

# Search GDD's settings and predict with the best model. Then train an extractor and analyse reviews with it.
demo: .venv/installed
	$(BIN)/python -m absa_ray.tune --out runs/demo
	$(BIN)/absa-ray predict runs/demo examples/new-reviews.csv --summary
	$(BIN)/absa-ray train extract-small --data sample --out runs/demo-extractor
	$(BIN)/absa-ray analyze runs/demo-extractor examples/headphones.csv --by product --date date --out runs/demo-findings

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

test-lowest: .venv/lowest/installed
	.venv/lowest/bin/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev .venv/pyabsa/installed
	$(BIN)/python -m benchmarks --pyabsa .venv/pyabsa/bin/python $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	$(BIN)/absa-ray parser install spacy
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@

# The pins of what torch and transformers themselves bound are left out.
.venv/lowest/installed: pyproject.toml constraints.txt lowest.txt
	$(PYTHON) -m venv .venv/lowest
	grep -vE '^(charset-normalizer|filelock|torch|transformers|tokenizers|huggingface_hub|hf-xet|sympy)==' constraints.txt >.venv/lowest/others.txt
	.venv/lowest/bin/pip install --quiet -r lowest.txt --constraint .venv/lowest/others.txt --editable '.[dev]'
	.venv/lowest/bin/absa-ray parser install spacy
	touch $@

.venv/pyabsa/installed:
	$(PYTHON) -m venv .venv/pyabsa
	.venv/pyabsa/bin/pip install --quiet torch==2.13.0 pyabsa==2.4.2 'update-checker<1'  # PyABSA's import fails with 1.0
	touch $@
