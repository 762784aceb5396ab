# Needs only Python 3.11 or later. uv goes into .uv, and the locked dependencies into .venv.
PYTHON ?= python3
LISTEN ?= 127.0.0.1:9464
UV := .uv/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint scores wheel soak fuzz

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/fiberdrift demo --listen $(LISTEN)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

scores: $(INSTALLED)
	$(BIN)/python -B ../shared/otdr/score.py ../shared/otdr/simulated --command $(BIN)/fiberdrift --misses
	$(BIN)/python -B ../shared/otdr/score_real.py ../shared/otdr/real --command $(BIN)/fiberdrift

soak: $(INSTALLED)
	$(BIN)/pytest tests/faults/soak.py --capture=no --timeout=0

fuzz: $(INSTALLED)
	$(UV) run --locked --group fuzz python -m tests.fuzz.run

wheel: $(UV)
	$(UV) build --wheel --clear

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --python $(PYTHON)
	touch $@
