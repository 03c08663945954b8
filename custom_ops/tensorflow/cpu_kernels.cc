// Registers the CPU kernels through TensorFlow's C API, whose ABI holds from release to release.
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "custom_ops/cpu/backend.h"
#include "custom_ops/cpu/thread_pool.h"
#include "custom_ops/tensorflow/ops.h"
#include "tensorflow/c/kernels.h"

namespace partcrf::binding {
namespace {

std::atomic<int> chosen_threads{0};

int Threads() {
  static const int fallback = [] {
    const char* setting = std::getenv("TF_NUM_INTRAOP_THREADS");
    return setting && std::atoi(setting) > 0 ? std::atoi(setting) : cpu::AvailableCores();
  }();
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : fallback;
}

// A large output is fresh from the system, and faulting it in 4 KB at a time outlasts the filter.
void AskForHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  const uintptr_t skipped = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  madvise(static_cast<char*>(memory) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

using Status = std::unique_ptr<TF_Status, void (*)(TF_Status*)>;
Status NewStatus() { return {TF_NewStatus(), TF_DeleteStatus}; }

class CpuCall final : public Call {
 public:
  CpuCall(TF_OpKernelContext* context, TF_Status* status) : context_(context), status_(status) {
    inputs.resize(TF_NumInputs(context));
    for (size_t index = 0; index < inputs.size(); ++index) {
      TF_Tensor* tensor = nullptr;
      TF_GetInput(context, static_cast<int>(index), &tensor, status);
      inputs[index].data = Hold(tensor);
      inputs[index].shape.resize(TF_NumDims(tensor));
      for (int axis = 0; axis < TF_NumDims(tensor); ++axis) {
        inputs[index].shape[axis] = TF_Dim(tensor, axis);
      }
    }
  }

  void* Allocate(int output, const Shape& shape) override {
    const TF_DataType type = TF_ExpectedOutputDataType(context_, output);
    size_t bytes = TF_DataTypeSize(type);
    for (int64_t size : shape) bytes *= size;
    void* memory = Hold(TF_AllocateOutput(context_, output, type, shape.data(),
                                          static_cast<int>(shape.size()), bytes, status_));
    AskForHugePages(memory, bytes);
    return memory;
  }

 private:
  void* Hold(TF_Tensor* tensor) {
    if (!tensor || TF_GetCode(status_) != TF_OK) throw std::bad_alloc();
    tensors_.emplace_back(tensor, TF_DeleteTensor);
    return TF_TensorData(tensor);
  }

  TF_OpKernelContext* const context_;
  TF_Status* const status_;
  std::vector<std::unique_ptr<TF_Tensor, void (*)(TF_Tensor*)>> tensors_;
};

struct Kernel {
  const Op& op;
  Attributes attributes;
};

bool ReadFlag(TF_OpKernelConstruction* construction, const char* name) {
  TF_Bool flag = false;  // Stays so for an op without the attribute.
  const Status status = NewStatus();
  if (TF_OpKernelConstruction_HasAttr(construction, name, status.get())) {
    TF_OpKernelConstruction_GetAttrBool(construction, name, &flag, status.get());
  }
  return flag;
}

template <size_t kIndex>
void* Create(TF_OpKernelConstruction* construction) {
  return new Kernel{Ops()[kIndex],
                    {ReadFlag(construction, "reverse"), ReadFlag(construction, "barycentric")}};
}

void Compute(void* state, TF_OpKernelContext* context) {
  const Kernel& kernel = *static_cast<Kernel*>(state);
  const Status status = NewStatus();
  try {
    CpuCall call(context, status.get());
    cpu::CpuBackend backend(Threads());
    kernel.op.run(call, kernel.attributes, backend);
    return;
  } catch (const std::invalid_argument& error) {
    TF_SetStatus(status.get(), TF_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    TF_SetStatus(status.get(), TF_RESOURCE_EXHAUSTED, "out of memory for the lattice");
  } catch (const std::exception& error) {
    TF_SetStatus(status.get(), TF_INTERNAL, error.what());
  }
  TF_OpKernelContext_Failure(context, status.get());
}

void Register(const char* name, void* (*create)(TF_OpKernelConstruction*)) {
  const Status status = NewStatus();
  const auto destroy = [](void* state) { delete static_cast<Kernel*>(state); };
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", create, Compute, destroy),
                           status.get());
  if (TF_GetCode(status.get()) != TF_OK) {
    std::fprintf(stderr, "%s: %s\n", name, TF_Message(status.get()));
  }
}

template <size_t... kIndices>
bool RegisterAll(std::index_sequence<kIndices...>) {
  (Register(Ops()[kIndices].name, Create<kIndices>), ...);
  return true;
}

[[maybe_unused]] const bool kRegistered = RegisterAll(std::make_index_sequence<kNumOps>());

}  // namespace
}  // namespace partcrf::binding

// The C API doesn't tell a kernel the intra-op setting, so Python passes it on. Zero is the
// default.
extern "C" __attribute__((visibility("default"))) void PartcrfSetThreads(int threads) {
  partcrf::binding::chosen_threads = threads;
}
