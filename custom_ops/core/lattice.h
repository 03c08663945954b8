// The arrays that hold a permutohedral lattice, and the work that the CPU and CUDA cores do on
// them.
//
// Shape letters: B items, N sources, M queries, D features, C channels, V an item's vertices.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

namespace partcrf {

constexpr int kMaxDims = 16;
// Past this, a float places a point no better than a thirtieth of a lattice cell.
constexpr float kMaxFeature = 1e5f;
// Bounds an item's points, its channels and the batch's vertices, so that indices fit in 32 bits.
constexpr int64_t kMaxCount = int64_t{1} << 30;

constexpr char kBadFeatures[] = "features and queries must be finite and at most 1e5 in magnitude";
constexpr char kTooManyVertices[] = "the lattice would have more than 2^30 vertices";
constexpr char kCorruptLattice[] = "the lattice's tensors are corrupt";

inline void Require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

// Points to place on the lattice, and where to write the simplex that holds each.
struct PointSet {
  int64_t count;
  const float* features;  // [B, count, D]
  int32_t* corners;       // [B, count, D + 1]: vertex numbers within the item
  float* barycentric;     // [B, count, D + 1]
};

struct BuildTask {
  int64_t batch;
  int dims;
  std::vector<PointSet> sets;  // The sources, then the queries if they differ.
  int32_t* offsets;            // [B + 1], on the host: the vertices before each item
  // Given the vertices of the whole batch, returns room for `Lattice::neighbours`.
  std::function<int32_t*(int64_t)> allocate_neighbours;

  // Given each item's vertices, writes the offsets and returns room for the neighbours.
  int32_t* LayOut(const std::vector<int32_t>& vertices) const {
    int64_t total = offsets[0] = 0;
    for (int64_t item = 0; item < batch; ++item) {
      total += vertices[item];
      Require(total <= kMaxCount, kTooManyVertices);
      offsets[item + 1] = static_cast<int32_t>(total);
    }
    return allocate_neighbours(total);
  }
};

struct Simplices {
  int64_t count;
  const int32_t* corners;
  const float* barycentric;
};

struct Lattice {
  int64_t batch;
  int dims;
  Simplices sources, queries;
  // For each item [D + 1, V, 2]: the vertices before and after along each axis, or V for none.
  const int32_t* neighbours;
  const int32_t* offsets;
  bool reversed;  // Blur along the axes from last to first.
};

// Item b filters row sources[b] of the values and adds gains[b] times the result to row targets[b]
// of the output. The three arrays are on the host; without them item b maps row b to row b.
struct Routing {
  int64_t num_targets;
  const int32_t* sources = nullptr;
  const int32_t* targets = nullptr;
  const float* gains = nullptr;

  int64_t source(int64_t item) const { return sources ? sources[item] : item; }
  int64_t target(int64_t item) const { return targets ? targets[item] : item; }
  float gain(int64_t item) const { return gains ? gains[item] : 1.0f; }
};

struct FilterTask {
  Lattice lattice;
  Routing routing;
  int64_t channels;
  const float* values;  // [rows, N, C]
};

// The gradient of <cotangents, output> for the queries' barycentric weights and for the gains.
// The sources' gradient is the queries' gradient of the adjoint task.
struct FilterGradient {
  const float* cotangents;  // [num_targets, M, C]
  float* barycentric;       // [B, M, D + 1], or null if it is not wanted
  float* gains;             // [B]
};

// Carries a gradient from barycentric weights back to features.
struct FeatureGradientTask {
  int64_t count;
  int dims;
  const float* features;              // [count, D]
  const float* barycentric_gradient;  // [count, D + 1]
  float* gradient;                    // [count, D]
};

// Methods throw std::invalid_argument for bad features or indices.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual void Build(const BuildTask& task) = 0;
  virtual void Filter(const FilterTask& task, float* output) = 0;  // [num_targets, M, C]
  virtual void Differentiate(const FilterTask& task, const FilterGradient& gradient) = 0;
  virtual void DifferentiateFeatures(const FeatureGradientTask& task) = 0;
};

}  // namespace partcrf
