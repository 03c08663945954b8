#include "custom_ops/cpu/kernels.h"

#ifdef __x86_64__
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#include "custom_ops/cpu/kernels_impl.h"

namespace partcrf::cpu {
const Kernels kAvx2Kernels = Dispatch<8>::Named("avx2");
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
