#include "custom_ops/cpu/kernels.h"

#ifdef __x86_64__
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512vl")
#endif

#include "custom_ops/cpu/kernels_impl.h"

namespace partcrf::cpu {
const Kernels kAvx512Kernels = Dispatch<16>::Named("avx512");
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
