PYTHON ?= python3
STUDY ?= $(or $(MEETMIX_STUDY),demo)
BENCHMARKS ?= rouge judge judge_accuracy bertscore generation training mixtures search publishing answers audit reading
BIN := .venv/bin

.PHONY: install run ui test test-services test-vllm bench lint format

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "MeetMix needs Python 3.11 or later: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

run: install
	@$(BIN)/meetmix run --quiet --study '$(STUDY)'

ui: install
	@$(BIN)/meetmix ui --study '$(STUDY)'

# Run two test workers with one thread each. With more threads than cores, torch is ten times slower.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: install
	$(PYTEST) -m 'not slow and not services'

# A third worker uses the time in which the others wait for Dagster's daemon.
test-services: install
	$(PYTEST) -m services --numprocesses 3

# vLLM pins other versions than constraints.txt does, so its wheel is kept out of the environment.
.venv/vllm-wheel/.installed: .ci/vllm-wheel.txt | install
	rm -rf $(@D)
	$(BIN)/pip install --quiet --no-deps --no-compile --target $(@D) --requirement $<
	@touch $@

test-vllm: .venv/vllm-wheel/.installed
	PYTHONPATH=$(<D) $(BIN)/pytest meetmix_assets_tests/llm/test_vllm_engine.py

.venv/.bench: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	@touch $@

bench: .venv/.bench
	@for name in $(BENCHMARKS); do printf '%s: ' $$name; $(BIN)/python -m benchmarks.$$name --json || exit; done

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
