// Tests the CPU core, and the CUDA core's logic with the host standing in for the GPU.
#include <cstring>
#include <numeric>
#include <thread>

#include "custom_ops/cpu/thread_pool.h"
#include "custom_ops/cuda/device_backend.h"
#include "custom_ops/tests/problem.h"

namespace partcrf::tests {
namespace {

// Runs each step on several threads and backwards, and hands out dirty memory, as a GPU may.
struct HostDevice {
  std::shared_ptr<void> Allocate(size_t bytes) {
    return {std::memset(std::malloc(bytes), 0x7f, bytes), std::free};
  }
  void Fill(void* to, int byte, size_t bytes) { std::fill_n(static_cast<char*>(to), bytes, byte); }
  void Copy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
  template <typename Step>
  void ForEach(int64_t count, Step step) {
    cpu::ParallelShares(3, count, [&](int64_t, int64_t begin, int64_t end) {
      while (end > begin) step(--end);
    });
  }
};

double Dot(const Floats& first, const Floats& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

Floats ExactGaussian(const Problem& problem) {
  const auto [batch, sources, queries, dims, channels, spread] = problem.sizes;
  Floats exact(problem.output.size());
  for (int64_t query = 0; query < batch * queries; ++query) {
    const int64_t item = query / queries;
    float* sum = &exact[(problem.target_rows[item] * queries + query % queries) * channels];
    for (int64_t source = 0; source < sources; ++source) {
      float squared = 0;
      for (int axis = 0; axis < dims; ++axis) {
        const float gap = problem.queries.features[query * dims + axis] -
                          problem.sources.features[(item * sources + source) * dims + axis];
        squared += gap * gap;
      }
      const float* value =
          &problem.values[(problem.source_rows[item] * sources + source) * channels];
      for (int64_t channel = 0; channel < channels; ++channel) {
        sum[channel] += problem.gains[item] * std::exp(-squared / 2) * value[channel];
      }
    }
  }
  return exact;
}

void CheckApproximatesTheGaussian(Backend& backend) {
  for (int dims = 1; dims <= 5; ++dims) {
    Problem problem({3, 800, 40, dims, 3, 4});
    CHECK(RelativeError(problem.Solve(backend)[0], ExactGaussian(problem)) < 0.1);
  }
}

void CheckGradients(Backend& backend) {
  for (int dims : {1, 2, 3, 5, 9}) {
    Problem problem({3, 200, 90, dims, 5, 12.0f / dims});
    const auto results = problem.Solve(backend);
    const double product = Dot(results[0], problem.cotangents);
    const Floats gains(problem.gains.begin(), problem.gains.end());
    CHECK(std::abs(Dot(results[1], problem.values) / product - 1) < 1e-6);
    CHECK(std::abs(Dot(results[2], gains) / product - 1) < 1e-5);
    if (dims > kMaxCompletedDims)
      continue;  // There a query that moves may add a path for the blur.
    const float step = 1e-3f;
    double slope = 0;
    for (size_t index = 0; index < results[3].size(); ++index) {
      problem.queries.features[index] += std::copysign(step, results[3][index]);
      slope += std::abs(results[3][index]);
    }
    const double moved = Dot(problem.Solve(backend)[0], problem.cotangents);
    CHECK(std::abs((moved - product) / step / slope - 1) < 0.02);
  }
}

void CheckThreadsChangeNothing() {
  for (const Sizes& sizes : {Sizes{1, 20000, 13000, 2, 3, 150}, Sizes{3, 9000, 100, 5, 9, 6}}) {
    const auto solve = [&](int threads) {
      cpu::CpuBackend backend(threads);
      return Problem(sizes).Solve(backend);
    };
    const auto expected = solve(1);
    std::vector<std::thread> callers;
    for (int threads : {2, 7})
      callers.emplace_back([&, threads] { CHECK(solve(threads) == expected); });
    for (std::thread& caller : callers) caller.join();
  }
}

void CheckBackend(const char* name, Backend&& backend) {
  CheckApproximatesTheGaussian(backend);
  CheckGradients(backend);
  CheckAgreesWithBaseline(backend);
  CheckRefusesBadInput(backend);
  std::printf("passed: %s\n", name);
}

}  // namespace
}  // namespace partcrf::tests

int main() {
  using namespace partcrf;
  for (const cpu::Kernels* kernels : cpu::SupportedKernels()) {
    tests::CheckBackend(kernels->name, cpu::CpuBackend(2, *kernels));
  }
  tests::CheckBackend("CUDA logic on the host", cuda::DeviceBackend<tests::HostDevice>({}));
  tests::CheckThreadsChangeNothing();
  std::puts("passed: threads");
}
