// The CUDA core over any Device: a GPU, or the host standing in for one.
#pragma once

#include "custom_ops/cuda/build.h"
#include "custom_ops/cuda/filter.h"

namespace partcrf::cuda {

template <typename Device>
class DeviceBackend final : public Backend {
 public:
  explicit DeviceBackend(Device device) : device_(std::move(device)) {}

  void Build(const BuildTask& task) override { BuildOn(device_, task); }
  void Filter(const FilterTask& task, float* output) override { FilterOn(device_, task, output); }
  void Differentiate(const FilterTask& task, const FilterGradient& gradient) override {
    DifferentiateOn(device_, task, gradient);
  }
  void DifferentiateFeatures(const FeatureGradientTask& task) override {
    DifferentiateFeaturesOn(device_, task);
  }

 private:
  Device device_;
};

}  // namespace partcrf::cuda
