// The shape of the permutohedral lattice.
//
// After a skew along the diagonal its vertices are the integer points, and its simplices are those
// that cut each cube by the order of the fractional parts. Its D + 1 axes are the D unit vectors
// and minus their sum.
#pragma once

#include <cmath>
#include <cstdint>

#include "custom_ops/core/lattice.h"

#ifdef __CUDACC__
#define PARTCRF_SHARED __host__ __device__ __forceinline__
#else
#define PARTCRF_SHARED inline __attribute__((always_inline))
#endif

namespace partcrf {

// A vertex is known by a 64-bit fingerprint that is linear in its coordinates, so that a move along
// an axis is one addition whatever D is. Two of V vertices share one with odds of about V^2 / 2^65.
using Key = uint64_t;

// Drawn at random. Hashes of the axes' numbers are related by small multiples, and so collide.
constexpr Key kAxisKeys[kMaxDims] = {
    0x5fdc103f00db850du, 0xab72b9ea62c148e5u, 0x41be9b86e03ddd0fu, 0xa9c3c6809ab48648u,
    0x70315578a40f017cu, 0x3ccea75baa92b2e5u, 0x4f62bf1ccf1cad40u, 0x6656d4f375475873u,
    0x0e53bf0887b123f9u, 0x28c8b13c19b6b139u, 0x25e3b5589a00d644u, 0x94fb364d3646606bu,
    0xe809483426e7c71cu, 0x400c07417d4877bdu, 0x8b63819976631bf3u, 0x25835c2ce279aa12u};

PARTCRF_SHARED uint64_t Scramble(uint64_t bits) {
  return (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15u;
}

// The blur carries mass through vertices that no point touches. Up to this many features they are
// added; beyond, they would outnumber the rest many times over.
constexpr int kMaxCompletedDims = 3;

// A neighbour's share in one pass of the blur. Measured against the exact Gaussian, a little under
// the usual quarter errs less, loses less mass where vertices are missing, and needs fewer of them.
constexpr float kNeighbourShare = 0.23f;

struct Geometry {
  int dims;
  float scale;  // Lattice cells to a unit of the features.
  float skew;
  float gain;  // Gives the kernel the integral of exp(-|x|^2 / 2).
  Key steps[kMaxDims + 1];

  explicit Geometry(int num_features) : dims(num_features), steps() {
    // The blur has a variance of 2 * share in squared cells; splat and slice add a twelfth each.
    const double cells = std::sqrt(2.0 * kNeighbourShare + 1.0 / 6.0);
    // A whole kernel, with its short tails, fits a Gaussian best when 2% narrower at equal mass.
    // One that missing vertices cut short fits best when 2% wider at equal height.
    const bool completed = dims <= kMaxCompletedDims;
    scale = static_cast<float>(cells * (completed ? 1.02 : 0.98));
    const double stretch = std::sqrt(dims + 1.0);
    skew = static_cast<float>((stretch - 1) / dims);
    const double density = std::pow(completed ? scale : cells, dims) * stretch;
    gain = static_cast<float>(std::pow(2 * M_PI, dims / 2.0) * density);
    for (int axis = 0; axis < dims; ++axis) {
      steps[axis] = kAxisKeys[axis];
      steps[dims] -= steps[axis];
    }
  }

  // Calls extend(axis, from_points) for each widening that completes the lattice: add the two
  // neighbours along `axis` of the points' own vertices, or else of all vertices so far. Mass
  // spreads from the sources along the axes before the middle one and gathers into the queries
  // along those after it, so the middle axis needs nothing.
  template <typename Extend>
  void Complete(Extend extend) const {
    static_assert(kMaxCompletedDims <= 3, "more features need a second widening of the queries");
    if (dims > kMaxCompletedDims) return;
    const int middle = (dims + 1) / 2;
    for (int axis = 0; axis < middle; ++axis) extend(axis, axis == 0);
    if (dims > middle) extend(dims, true);
  }
};

}  // namespace partcrf
