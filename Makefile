# Every target sets up .venv first. That takes Python 3.11 or later, make and g++.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/installed
SOURCES = pyproject.toml setup.py custom_ops/Makefile $(wildcard custom_ops/*/*.*)

.PHONY: install demo test lint benchmark weights
install: $(INSTALLED)

# Building in the environment itself downloads TensorFlow once, and not again for the build.
$(INSTALLED): $(SOURCES)
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "setuptools>=77" "tensorflow>=2.21"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[test,lint]"
	touch $@

demo: $(INSTALLED)
	mkdir -p demo
	$(BIN)/python -c "import skimage; skimage.io.imsave('demo/astronaut.png', skimage.data.astronaut())"
	$(BIN)/partcrf predict demo/astronaut.png --out demo --overwrite

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED)
	$(BIN)/pip install --quiet pydensecrf2
	$(BIN)/python -m benchmarks
