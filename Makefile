# Each target does its own set-up, in .venv, with the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo figures test lint lock

demo: .venv/has-rtbss
	@tools/debian-packages audio $(if $(DISPLAY)$(WAYLAND_DISPLAY),screen)
	$(BIN)/rtbss demo

figures: .venv/has-figures
	@tools/debian-packages audio
	$(BIN)/python -m benchmarks.quality $(ARGS)

# A stall of the whole machine can fail a test that runs against the clock, so one that fails is run once more.
test: .venv/has-test
	@tools/debian-packages audio screen test
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not realtime"
	$(BIN)/pytest -q -m realtime || $(BIN)/pytest -q -m realtime --last-failed

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs uv.
lock:
	uv pip compile -qU pyproject.toml --universal --python-version 3.14 --extra test --extra lint \
		--extra transcribe --extra train --extra perceptual --extra figures --no-annotate --custom-compile-command "make lock" -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("rtbss needs Python 3.14 or later")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || tools/debian-packages venv
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install -q --use-pep517 -c requirements.lock -e ".$(if $(filter-out rtbss,$*),[$*])"
	@touch $@
