# Builds the op's libraries and native tests. setup.py calls it; `make -C custom_ops` also works.
#
#   library       the CPU op, for TensorFlow        gpu-library   its GPU kernels
#   test          the cores' test, on the CPU       gpu-test      the same on a GPU, and a benchmark

PYTHON ?= python3
NVCC ?= nvcc
BUILD ?= ../build/native
DESTINATION ?= ../keras_partcrf/ops
CXXFLAGS ?= -O3
# Code for each generation of GPU that this nvcc knows, and PTX for later ones.
CUDA_ARCH ?= -arch=all-major
TENSORFLOW ?= $(shell "$(PYTHON)" -c "import importlib.util as u; \
	print(u.find_spec('tensorflow').submodule_search_locations[0])")
TENSORFLOW_VERSION ?= $(shell "$(PYTHON)" -c \
	"import tensorflow; print(tensorflow.__version__)" 2>/dev/null)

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
GPU_LIBRARY = $(DESTINATION)/libpartcrf_gpu.so

.PHONY: library gpu-library test gpu-test
library: $(LIBRARY)
gpu-library: $(GPU_LIBRARY)
test: $(BUILD)/core_test
	$(EMULATOR) $<
gpu-test: $(BUILD)/gpu_test
	$<

# Renamed into place, so that a process that has the old library loaded goes on running.
$(LIBRARY): $(CPU) $(call objects,$(addprefix tensorflow/,ops.cc definitions.cc cpu_kernels.cc))
	$(CXX) -shared -pthread $(LDFLAGS) $^ $(LINK_TENSORFLOW) -o "$@.new" && mv "$@.new" "$@"

$(GPU_LIBRARY): $(call objects,cuda/backend.cu tensorflow/ops.cc tensorflow/gpu_kernels.cc)
	$(NVCC) -shared $(CUDA_ARCH) $^ -L"$(TENSORFLOW)" -Xlinker -l:libtensorflow_framework.so.2,-z,defs \
		-o "$@.new" && mv "$@.new" "$@"

$(BUILD)/core_test: $(CPU) $(call objects,tests/core_test.cc)
	$(CXX) -pthread $(CXXFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/gpu_test: $(CPU) $(call objects,cuda/backend.cu tests/gpu_test.cu)
	$(NVCC) $(CUDA_ARCH) $^ -o $@

# TensorFlow's C++ headers are slow to optimise, and must see NDEBUG as its own build did.
$(BUILD)/tensorflow/gpu_kernels.cc.o: override CXXFLAGS += -O1 -DNDEBUG \
	-DPARTCRF_TENSORFLOW_VERSION='"$(TENSORFLOW_VERSION)"'

$(BUILD)/tensorflow/%.cc.o: tensorflow/%.cc
	@mkdir -p $(@D)
	$(COMPILE) -isystem "$(TENSORFLOW)/include" -c $< -o $@

$(BUILD)/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/%.cu.o: %.cu
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -I.. -O3 $(CUDA_ARCH) --extended-lambda --fmad=false -MMD \
		-Xcompiler -fPIC,-fvisibility=hidden,-ffp-contract=off -c $< -o $@

-include $(wildcard $(BUILD)/*/*.d)
