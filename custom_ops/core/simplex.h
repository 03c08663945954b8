// The arithmetic of one point, for scalars on either device and for SIMD vectors on the CPU.
#pragma once

#include <type_traits>

#include "custom_ops/core/geometry.h"

namespace partcrf {
// Each instruction set compiles its own copy, which the linker must not swap for another's.
namespace {

template <typename To, typename From>
PARTCRF_SHARED To Convert(From value) {
#ifndef __CUDACC__
  if constexpr (!std::is_arithmetic_v<From>) {
    return __builtin_convertvector(value, To);
  } else
#endif
    return static_cast<To>(value);
}

template <typename Real, typename Int, int kCapacity = kMaxDims>
struct Simplex {
  Int cell[kCapacity];  // The first corner.
  Int rank[kCapacity];  // The move from corner r to corner r + 1 is along the axis of rank r.
  Real barycentric[kCapacity + 1];
  Int refused;  // Nonzero if a feature was out of range, and zero was used in its place.

  // `dims` repeats geometry.dims so that a constant can unroll the loops.
  PARTCRF_SHARED Simplex(const Geometry& geometry, int dims, const Real* features) {
    const Int zero{}, one = zero + 1;
    Real fraction[kCapacity], sum{};
    refused = zero;
    for (int axis = 0; axis < dims; ++axis) {
      const Real magnitude = features[axis] < 0 ? -features[axis] : features[axis];
      fraction[axis] = magnitude <= kMaxFeature ? features[axis] : Real{};
      refused = magnitude <= kMaxFeature ? refused : one;
      sum += fraction[axis];
    }
    for (int axis = 0; axis < dims; ++axis) {
      const Real position = (fraction[axis] + sum * geometry.skew) * geometry.scale;
      const Int truncated = Convert<Int>(position);
      cell[axis] = Convert<Real>(truncated) > position ? truncated - 1 : truncated;
      fraction[axis] = position - Convert<Real>(cell[axis]);
      rank[axis] = zero;
      for (int other = 0; other < axis; ++other) {
        const Int ahead = fraction[axis] > fraction[other] ? one : zero;
        rank[other] += ahead;
        rank[axis] += 1 - ahead;
      }
    }
    Real above = Real{} + 1;
    for (int corner = 0; corner < dims; ++corner) {
      Real sorted{};
      for (int axis = 0; axis < dims; ++axis)
        sorted = rank[axis] == corner ? fraction[axis] : sorted;
      barycentric[corner] = above - sorted;
      above = sorted;
    }
    barycentric[dims] = above;
  }
};

// The keys of a simplex's corners. `stride` is the distance between axes in `cell` and `rank`.
PARTCRF_SHARED void CornerKeys(const Geometry& geometry, int dims, const int32_t* cell,
                               const int32_t* rank, int stride, Key* keys) {
  keys[0] = 0;
  for (int axis = 0; axis < dims; ++axis) {
    keys[0] += static_cast<Key>(cell[axis * stride]) * geometry.steps[axis];
    keys[rank[axis * stride] + 1] = geometry.steps[axis];
  }
  for (int corner = 0; corner < dims; ++corner) keys[corner + 1] += keys[corner];
}

// Barycentric weights are linear in the features within a simplex, so this derivative is exact.
PARTCRF_SHARED void FeatureGradient(const Geometry& geometry, const FeatureGradientTask& task,
                                    int64_t point) {
  const int dims = geometry.dims;
  const Simplex<float, int32_t> simplex(geometry, dims, task.features + point * dims);
  const float* corners = task.barycentric_gradient + point * (dims + 1);
  const float along_diagonal = (corners[dims] - corners[0]) * geometry.skew;
  for (int axis = 0; axis < dims; ++axis) {
    const float along_axis = corners[simplex.rank[axis] + 1] - corners[simplex.rank[axis]];
    task.gradient[point * dims + axis] = (along_axis + along_diagonal) * geometry.scale;
  }
}

template <typename Real>
PARTCRF_SHARED Real Blurred(Real before, Real centre, Real after) {
  return (before + after) * kNeighbourShare + centre * (1 - 2 * kNeighbourShare);
}

}  // namespace
}  // namespace partcrf
