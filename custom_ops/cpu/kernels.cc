#include "custom_ops/cpu/kernels.h"

#include "custom_ops/cpu/kernels_impl.h"

namespace partcrf::cpu {

const Kernels kBaselineKernels = Dispatch<4>::Named("baseline");

const std::vector<const Kernels*>& SupportedKernels() {
  static const std::vector<const Kernels*> supported = [] {
    std::vector<const Kernels*> kernels = {&kBaselineKernels};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) kernels.push_back(&kAvx2Kernels);
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      kernels.push_back(&kAvx512Kernels);
    }
#endif
    return kernels;
  }();
  return supported;
}

}  // namespace partcrf::cpu
