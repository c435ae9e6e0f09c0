BIN := .venv/bin
NEEDS_MORE := model or browser or database or packaging or toolchain

.PHONY: test lint test-slow bench constraints set-up

test: set-up
	$(BIN)/pytest -n auto --dist worksteal

lint: set-up
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: set-up
	$(BIN)/pytest -n auto --dist worksteal -m 'long and not ($(NEEDS_MORE))'
	$(BIN)/pytest -m '$(NEEDS_MORE)'

bench: set-up
	$(BIN)/python -m benchmarks

# Pins what .venv holds now. To move a pin: .venv/bin/pip install --upgrade NAME, then this.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.new
	{ echo '# The versions that the tests pass with. Written by `make constraints`.'; cat constraints.new; } > constraints.txt
	rm constraints.new

set-up:
	@./crew --set-up dev
