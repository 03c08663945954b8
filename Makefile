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

# Trains the shipped models. DATA holds the folders lsp, lspet and mpii_sports.
RUNS = build/weights
ALL_SETS = "$(DATA)/lsp" "$(DATA)/lspet" "$(DATA)/mpii_sports"
weights: $(INSTALLED)
	$(BIN)/partcrf train "$(DATA)/lsp" "$(DATA)/lspet" --minutes 25 --out $(RUNS)/first \
		--set kept_patches=1 --set crop_size=168 --set cut=0 \
		--set coarse_size=112 --set coarse_until=0.55 --set crf_start=0.55
	$(BIN)/partcrf train $(ALL_SETS) --init $(RUNS)/first --minutes 42 --out $(RUNS)/second \
		--set cut=0 --set coarse_until=0 --set learning_rate=2e-3 --set crf_start=0.7
	$(BIN)/partcrf train $(ALL_SETS) --init $(RUNS)/second --minutes 100 --out $(RUNS)/base \
		--set kept_patches=0.45 --set crop_size=224 --set batch_size=16 --set learning_rate=2.5e-3
	$(BIN)/partcrf train $(ALL_SETS) --init $(RUNS)/base --minutes 14 --out $(RUNS)/fast \
		--preset fast --seed 1 --set kept_patches=0.4 --set crop_size=140 \
		--set batch_size=16 --set learning_rate=1.2e-3 --set crf_start=0.7
	for name in base fast; do \
		$(BIN)/partcrf export --model $(RUNS)/$$name --format keras --out $(RUNS)/$$name-8 && \
		cp $(RUNS)/$$name-8/model.keras keras_partcrf/weights/$$name.keras || exit 1; \
	done
