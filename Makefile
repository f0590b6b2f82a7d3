PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint docs picture verdicts speed clean

demo: $(READY)
	$(BIN)/regdiag batch sample_data/*.toml sample_data/stress_test/validation.toml --out demo --fail-on never \
	    --format html,json$$($(BIN)/python -c 'import weasyprint' >/dev/null 2>&1 && echo ,pdf)

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/regdiag checks --markdown > docs/checks.md

# Needs pdftoppm, from poppler-utils.
picture: $(READY)
	$(BIN)/regdiag validate --config sample_data/stress_test/validation.toml -o demo/picture.pdf --fail-on never --quiet
	pdftoppm -png -r 90 -f 1 -singlefile demo/picture.pdf docs/page-one

verdicts: $(READY)
	cd benchmarks/verdicts && ../../$(BIN)/python score.py --reps 200 --seed 4711

speed: $(READY)
	$(BIN)/python benchmarks/speed.py

clean:
	rm -rf .venv build dist demo *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
