// Tests the CUDA core against the CPU core on a GPU, then times both.
// Any argument leaves the timing out, as is best under compute-sanitizer.
#include <cuda_runtime.h>

#include <chrono>

#include "custom_ops/cpu/thread_pool.h"
#include "custom_ops/cuda/backend.h"
#include "custom_ops/tests/problem.h"

namespace partcrf::tests {
namespace {

class ManagedMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t) override {
    void* memory = nullptr;
    CHECK(cudaMallocManaged(&memory, bytes) == cudaSuccess);
    return memory;
  }
  void do_deallocate(void* memory, size_t, size_t) override { cudaFree(memory); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::shared_ptr<void> Scratch(size_t bytes) {
  void* memory = nullptr;
  CHECK(cudaMallocAsync(&memory, bytes, nullptr) == cudaSuccess);
  return {memory, [](void* used) { cudaFreeAsync(used, nullptr); }};
}

void Wait() { CHECK(cudaDeviceSynchronize() == cudaSuccess); }

// The first run moves the pages to the processor at hand, and the shortest is kept.
double Milliseconds(Backend& backend, Problem& problem) {
  double best = INFINITY;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    problem.Build(backend);
    backend.Filter(problem.Task(), problem.output.data());
    Wait();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

void Benchmark(Backend& gpu) {
  cpu::CpuBackend cpu(cpu::AvailableCores());
  std::printf("Build and filter, random points, %d CPU threads\n", cpu::AvailableCores());
  std::puts("    B        N   D   C   CPU ms   GPU ms");
  for (const Sizes& sizes :
       {Sizes{1, 262144, 262144, 5, 21, 7}, Sizes{1, 2073600, 2073600, 3, 8, 25},
        Sizes{552, 4096, 4096, 2, 10, 13}}) {
    Problem on_cpu(sizes), on_gpu(sizes);
    std::printf("%5ld %8ld %3d %3ld %8.2f %8.2f\n", sizes.batch, sizes.sources, sizes.dims,
                sizes.channels, Milliseconds(cpu, on_cpu), Milliseconds(gpu, on_gpu));
    CHECK(RelativeError(on_gpu.output, on_cpu.output) < 1e-4);
  }
}

}  // namespace
}  // namespace partcrf::tests

int main(int argc, char**) {
  using namespace partcrf;
  int devices = 0;
  const cudaError_t error = cudaGetDeviceCount(&devices);
  if (error != cudaSuccess || devices == 0) {
    std::fprintf(stderr, "This test needs a GPU: %s\n", cudaGetErrorString(error));
    return 2;
  }
  tests::ManagedMemory managed;
  std::pmr::set_default_resource(&managed);
  const auto gpu = cuda::MakeBackend(nullptr, tests::Scratch);
  tests::CheckAgreesWithBaseline(*gpu, tests::Wait);
  tests::CheckRefusesBadInput(*gpu, tests::Wait);
  std::puts("passed: CUDA");
  if (argc == 1) tests::Benchmark(*gpu);
}
