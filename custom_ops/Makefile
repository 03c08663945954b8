# Builds the op's libraries and native tests. setup.py calls it; `make -C custom_ops` also works.
#
#   library       the CPU op, for TensorFlow        gpu-library   its GPU kernels
#   test          the cores' test, on the CPU       gpu-test      the same on a GPU, and a benchmark

PYTHON ?= python3
NVCC ?= nvcc
BUILD ?= ../build/native
DESTINATION ?= ../keras_partcrf/ops
CXXFLAGS ?= -O3
CUDA_ARCH ?= -arch=sm_75
TENSORFLOW ?= $(shell "$(PYTHON)" -c "import importlib.util as u; \
	print(u.find_spec('tensorflow').submodule_search_locations[0])")

# Without fused multiply-adds, every processor puts a point in the same simplex.
COMPILE = $(CXX) -std=c++17 -I.. -fPIC -pthread -fvisibility=hidden -ffp-contract=off -Wall -MMD \
	$(CXXFLAGS)
ifeq ($(shell uname),Darwin)
LINK_TENSORFLOW = -undefined dynamic_lookup
else
LINK_TENSORFLOW = -L"$(TENSORFLOW)" -l:libtensorflow_framework.so.2 -Wl,-z,defs
endif

objects = $(patsubst %,$(BUILD)/%.o,$(1))
CPU = $(call objects,$(wildcard cpu/*.cc))
LIBRARY = $(DESTINATION)/libpartcrf.so

.PHONY: library
library: $(LIBRARY)

# Renamed into place, so that a process that has the old library loaded goes on running.
$(LIBRARY): $(CPU) $(call objects,$(addprefix tensorflow/,ops.cc definitions.cc cpu_kernels.cc))
	$(CXX) -shared -pthread $(LDFLAGS) $^ $(LINK_TENSORFLOW) -o "$@.new" && mv "$@.new" "$@"

$(BUILD)/tensorflow/%.cc.o: tensorflow/%.cc
	@mkdir -p $(@D)
	$(COMPILE) -isystem "$(TENSORFLOW)/include" -c $< -o $@

$(BUILD)/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

-include $(wildcard $(BUILD)/*/*.d)
