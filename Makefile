# Every target sets up .venv first. PYTHON chooses the interpreter (3.15 or later).
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4
REPRODUCE := $(BIN)/topicseg reproduce

.PHONY: reproduce-tables sweep leaderboard choi stargazer titles ablations train \
	test test-slow lint api benchmark constraints

reproduce-tables: .venv/has-core  # CLEF=DIRECTORY uses the licensed collection
	$(REPRODUCE) $(if $(CLEF),--clef "$(CLEF)" --out results-clef)

sweep: .venv/has-core
	$(BIN)/python -m experiments -m corpus=english,french segmenter=f06,f06t \
		segmenter.window=2,3,4,5,6 segmenter.alpha=0,0.3,0.6,0.9 \
		hydra/launcher=pool hydra.sweep.dir=results/sweep

leaderboard choi stargazer: .venv/has-core  # with the peers extra, the leaderboard has more rows
	$(REPRODUCE) $@

titles: .venv/has-test
	$(REPRODUCE) $@

ablations: .venv/has-pos
	for model in en_core_web_sm fr_core_news_md; do \
		$(BIN)/python -c "import $$model" 2>/dev/null || $(BIN)/python -m spacy download $$model; \
	done
	$(REPRODUCE) $@

train: .venv/has-train .venv/has-embed  # needs TOPICSEG_REFERENCE_DATA
	$(BIN)/python -m topicseg.experiments.training.default_weights

test: .venv/has-test
	$(PYTEST) -m "not slow"

test-slow: .venv/has-test
	$(PYTEST) -m slow

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/has-core
	$(BIN)/python docs/write_api.py >docs/api.md

benchmark: .venv/has-benchmark  # ONLY="systems metrics" runs some parts; BASELINE=REVISION
	$(BIN)/python -m benchmarks $(ONLY)

constraints: .venv/has-lint  # pins the latest releases
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --python-version 3.15 \
		--extra test --extra lint --extra pos --no-annotate --no-header -o constraints.txt \
		--no-emit-package pip --no-emit-package tokenizers --no-emit-package huggingface-hub

.venv/has-core: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or \
		sys.exit("topicseg needs Python 3.15 or later: try make PYTHON=python3.15")'
	$(BIN)/python -c 'import pip, sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null || \
		$(PYTHON) -m venv --clear .venv
	$(INSTALL) -e .
	touch $@

.venv/has-%: .venv/has-core
	$(INSTALL) -e ".[$*]"
	touch $@
