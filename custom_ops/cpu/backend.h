// The CPU core. Its results are the same, bit for bit, on any number of threads.
#pragma once

#include "custom_ops/core/lattice.h"
#include "custom_ops/cpu/kernels.h"

namespace partcrf::cpu {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads, const Kernels& kernels = *SupportedKernels().back())
      : threads_(threads), kernels_(kernels) {}

  void Build(const BuildTask& task) override;
  void Filter(const FilterTask& task, float* output) override;
  void Differentiate(const FilterTask& task, const FilterGradient& gradient) override;
  void DifferentiateFeatures(const FeatureGradientTask& task) override;

 private:
  // The threads that each of `jobs` concurrent jobs may use.
  int ThreadsEach(int64_t jobs) const {
    return jobs ? static_cast<int>((threads_ + jobs - 1) / jobs) : 1;
  }

  const int threads_;
  const Kernels& kernels_;
};

// How many of `threads` are worth waking for `count` points or vertices.
inline int ThreadsFor(int threads, int64_t count) {
  return static_cast<int>(std::clamp<int64_t>(count / 4096, 1, threads));
}

}  // namespace partcrf::cpu
