# Every target sets up .venv first. That takes Python 3.11 or later, make and g++.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/installed
SOURCES = pyproject.toml setup.py custom_ops/Makefile $(wildcard custom_ops/*/*.* keras_partcrf/weights/*.keras)
BUILD_REQUIREMENTS = $$($(BIN)/python -c \
	"import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'])")

.PHONY: install demo test lint benchmark weights
install: $(INSTALLED)

# Building in the environment itself downloads TensorFlow once, and not again for the build.
$(INSTALLED): $(SOURCES)
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(BUILD_REQUIREMENTS)
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[test,lint]"
	touch $@

demo: $(INSTALLED)
	mkdir -p demo
	$(BIN)/python -c "import skimage; skimage.io.imsave('demo/astronaut.png', skimage.data.astronaut())"
	$(BIN)/python -c "import skimage; skimage.io.imsave('demo/camera.png', skimage.data.camera())"
	$(BIN)/partcrf predict demo/astronaut.png demo/camera.png --out demo --overwrite

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED)
	$(BIN)/pip install --quiet pydensecrf2
	$(BIN)/python -m benchmarks

# Trains the shipped model on a GPU. DATA holds the folders lsp, lspet, mpii_sports and coco_people.
RUNS = build/weights
MINUTES ?= 20
weights: $(INSTALLED)
	$(BIN)/pip install --quiet "jax[cuda13]"
	KERAS_BACKEND=jax $(BIN)/python -m recipes.people "$(DATA)" $(RUNS)/people.keras \
		--minutes $(MINUTES) $(if $(INIT),--init "$(INIT)")
	$(BIN)/partcrf export --model $(RUNS)/people.keras --format keras --out $(RUNS)/compact
	mv $(RUNS)/compact/model.keras keras_partcrf/weights/people.keras
	$(MAKE) install
