// The body of kernels.h. Each kernels_*.cc includes it with its own instruction set turned on.
#pragma once

#include "custom_ops/core/simplex.h"

namespace partcrf::cpu {
namespace {

template <typename Scalar, int kLanes>
struct VectorOf {
  typedef Scalar Type __attribute__((vector_size(kLanes * sizeof(Scalar))));
};
template <int kLanes>
using Floats = typename VectorOf<float, kLanes>::Type;

template <typename Vector>
PARTCRF_SHARED Vector Load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
PARTCRF_SHARED void Store(Vector vector, float* to) {
  std::memcpy(to, &vector, sizeof vector);
}

// A caller's rows are not padded, so the last vector of one runs into the next row. Lanes never
// mix, which makes that harmless; only the end of the array needs care.
template <typename Vector>
PARTCRF_SHARED Vector LoadBefore(const float* from, const float* end) {
  if (__builtin_expect(end - from >= int64_t{sizeof(Vector) / sizeof(float)}, 1)) {
    return Load<Vector>(from);
  }
  float last[sizeof(Vector) / sizeof(float)] = {};
  std::memcpy(last, from, (end - from) * sizeof(float));
  return Load<Vector>(last);
}

// Calls Kernel<kDims>::Run, where kDims is `dims` for the usual counts and 0 for the rest.
template <template <int> class Kernel, typename... Arguments>
auto ForDims(int dims, Arguments&&... arguments) {
  if (dims == 2) return Kernel<2>::Run(arguments...);
  if (dims == 3) return Kernel<3>::Run(arguments...);
  if (dims == 5) return Kernel<5>::Run(arguments...);
  return Kernel<0>::Run(arguments...);
}

template <int kLanes>
struct PointKernels {
  using Ints = typename VectorOf<int32_t, kLanes>::Type;

  template <int kDims>
  struct Locate {
    static constexpr int kCapacity = kDims ? kDims : kMaxDims;
    // Points are staged in blocks, so that vector and scalar code don't wait on each other's
    // stores.
    static constexpr int kBlock = 64;

    struct Block {
      int32_t cell[kCapacity][kBlock], rank[kCapacity][kBlock];
      Key centre[kBlock];  // The sum of the corners' keys: names the simplex, and is never zero.
    };

    PARTCRF_SHARED static void Place(const Geometry& geometry, int dims, const float* features,
                                     Block& block, float* barycentric) {
      float columns[kCapacity + 1][kBlock];
      for (int point = 0; point < kBlock; ++point) {
        for (int axis = 0; axis < dims; ++axis)
          columns[axis][point] = features[point * dims + axis];
      }
      Ints refused{};
      for (int first = 0; first < kBlock; first += kLanes) {
        Floats<kLanes> lanes[kCapacity];
        for (int axis = 0; axis < dims; ++axis) {
          lanes[axis] = Load<Floats<kLanes>>(columns[axis] + first);
        }
        const Simplex<Floats<kLanes>, Ints, kCapacity> simplex(geometry, dims, lanes);
        refused |= simplex.refused;
        for (int axis = 0; axis < dims; ++axis) {
          std::memcpy(block.cell[axis] + first, &simplex.cell[axis], sizeof(Ints));
          std::memcpy(block.rank[axis] + first, &simplex.rank[axis], sizeof(Ints));
        }
        for (int corner = 0; corner <= dims; ++corner) {
          Store(simplex.barycentric[corner], columns[corner] + first);
        }
      }
      int32_t any_refused = 0;
      for (int lane = 0; lane < kLanes; ++lane) any_refused |= refused[lane];
      Require(!any_refused, kBadFeatures);
      for (int point = 0; point < kBlock; ++point) {
        Key centre = 0;
        for (int axis = 0; axis < dims; ++axis) {
          const int32_t sum = block.cell[axis][point] * (dims + 1) + dims - block.rank[axis][point];
          centre += static_cast<Key>(sum) * geometry.steps[axis];
        }
        block.centre[point] = centre;
      }
      for (int point = 0; point < kBlock; ++point) {
        for (int corner = 0; corner <= dims; ++corner) {
          barycentric[point * (dims + 1) + corner] = columns[corner][point];
        }
      }
    }

    static void Run(const Geometry geometry, const PointSet set, Range points, VertexTable& table) {
      const int dims = kDims ? kDims : geometry.dims;
      // Nearby points mostly share a simplex, so a cache of simplices saves D + 1 probes a point.
      struct Seen {
        Key centre;
        int32_t corners[kCapacity + 1];
      };
      const int cache_bits = points.end - points.begin > 1 << 14 ? 13 : 9;
      std::vector<Seen> cache(1 << cache_bits);
      Block block;
      for (int64_t first = points.begin; first < points.end; first += kBlock) {
        const int count = static_cast<int>(std::min<int64_t>(kBlock, points.end - first));
        const float* features = set.features + first * dims;
        float* barycentric = set.barycentric + first * (dims + 1);
        float last_features[kBlock * kCapacity], last_barycentric[kBlock * (kCapacity + 1)];
        const bool whole = count == kBlock;
        if (!whole) {
          std::memset(last_features, 0, sizeof last_features);
          std::memcpy(last_features, features, count * dims * sizeof(float));
        }
        Place(geometry, dims, whole ? features : last_features, block,
              whole ? barycentric : last_barycentric);
        if (!whole) std::memcpy(barycentric, last_barycentric, count * (dims + 1) * sizeof(float));

        for (int point = 0; point < count; ++point) {
          Seen& seen = cache[Scramble(block.centre[point]) >> (64 - cache_bits)];
          if (seen.centre != block.centre[point]) {
            seen.centre = block.centre[point];
            Key keys[kCapacity + 1];
            CornerKeys(geometry, dims, block.cell[0] + point, block.rank[0] + point, kBlock, keys);
            for (int corner = 0; corner <= dims; ++corner) {
              seen.corners[corner] = table.Insert(keys[corner]);
            }
          }
          int32_t* corners = set.corners + (first + point) * (dims + 1);
          for (int corner = 0; corner <= dims; ++corner) corners[corner] = seen.corners[corner];
        }
      }
    }
  };
};

// Loops over rows of channels, kLanes at a time. kSingle says that a row is one vector.
template <int kLanes, bool kSingle>
struct RowKernels {
  using Vector = Floats<kLanes>;

  // Loops end at the channels, not the stride: a vector of padding alone may lie past an array.
  PARTCRF_SHARED static int64_t Width(const VertexValues& rows) {
    return kSingle ? 1 : rows.channels;
  }

  template <int kDims>
  struct Splat {
    static void Run(const Simplices sources, const float* values, Range points, const Range* owned,
                    const VertexValues to) {
      if (owned) return Add<true>(sources, values, points, *owned, to);
      Add<false>(sources, values, points, {}, to);
    }

    template <bool kShared>
    static void Add(const Simplices sources, const float* values, Range points, Range owned,
                    const VertexValues to) {
      const int corners = (kDims ? kDims : to.dims) + 1;
      const int64_t stride = kSingle ? kLanes : to.stride;
      const float* end = values + sources.count * to.channels;
      for (int64_t point = points.begin; point < points.end; ++point) {
        for (int64_t channel = 0; channel < Width(to); channel += kLanes) {
          const Vector value = LoadBefore<Vector>(values + point * to.channels + channel, end);
          for (int corner = 0; corner < corners; ++corner) {
            const int64_t vertex = sources.corners[point * corners + corner];
            if (kShared && (vertex < owned.begin || vertex >= owned.end)) continue;
            float* sum = to.data + vertex * stride + channel;
            Store(Load<Vector>(sum) + value * sources.barycentric[point * corners + corner], sum);
          }
        }
      }
    }
  };

  static void Blur(const int32_t* neighbours, Range vertices, const VertexValues from, float* to) {
    const int64_t stride = kSingle ? kLanes : from.stride;
    for (int64_t vertex = vertices.begin; vertex < vertices.end; ++vertex) {
      const float* before = from.data + neighbours[2 * vertex] * stride;
      const float* centre = from.data + vertex * stride;
      const float* after = from.data + neighbours[2 * vertex + 1] * stride;
      for (int64_t channel = 0; channel < Width(from); channel += kLanes) {
        Store(Blurred(Load<Vector>(before + channel), Load<Vector>(centre + channel),
                      Load<Vector>(after + channel)),
              to + vertex * stride + channel);
      }
    }
  }

  template <int kDims>
  struct Slice {
    static void Run(const Simplices queries, const VertexValues from, Range points, float gain,
                    bool accumulate, float* output) {
      const int corners = (kDims ? kDims : from.dims) + 1;
      const int64_t stride = kSingle ? kLanes : from.stride, channels = from.channels;
      // Rows are staged where their padding may spill over, then copied out in one run.
      const int64_t block = 1024 / stride + 1;
      std::vector<float> staging(block * stride);
      float* const staged = staging.data();
      for (int64_t first = points.begin; first < points.end; first += block) {
        const int64_t count = std::min(block, points.end - first);
        for (int64_t point = 0; point < count; ++point) {
          const int32_t* vertices = queries.corners + (first + point) * corners;
          const float* weights = queries.barycentric + (first + point) * corners;
          for (int64_t channel = 0; channel < Width(from); channel += kLanes) {
            Vector sum = Load<Vector>(from.data + vertices[0] * stride + channel) * weights[0];
            for (int corner = 1; corner < corners; ++corner) {
              sum +=
                  Load<Vector>(from.data + vertices[corner] * stride + channel) * weights[corner];
            }
            Store(sum, staged + point * channels + channel);
          }
        }
        float* to = output + first * channels;
        if (accumulate) {
          for (int64_t index = 0; index < count * channels; ++index)
            to[index] += staged[index] * gain;
        } else {
          for (int64_t index = 0; index < count * channels; ++index)
            to[index] = staged[index] * gain;
        }
      }
    }
  };

  PARTCRF_SHARED static float Sum(Vector vector) {
    Floats<4> quarters[kLanes / 4];
    std::memcpy(quarters, &vector, sizeof vector);
    for (int part = 1; part < kLanes / 4; ++part) quarters[0] += quarters[part];
    return (quarters[0][0] + quarters[0][2]) + (quarters[0][1] + quarters[0][3]);
  }

  static double Dot(const Simplices queries, const VertexValues from, Range points, float gain,
                    const float* cotangents, float* dots) {
    const int corners = from.dims + 1;
    const int64_t stride = kSingle ? kLanes : from.stride;
    const float* end = cotangents + queries.count * from.channels;
    Vector lanes, total{};
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<float>(lane);
    for (int64_t point = points.begin; point < points.end; ++point) {
      Vector sliced{};
      for (int64_t entry = point * corners; entry < (point + 1) * corners; ++entry) {
        Vector sum{};
        for (int64_t channel = 0; channel < Width(from); channel += kLanes) {
          const Vector product =
              LoadBefore<Vector>(cotangents + point * from.channels + channel, end) *
              Load<Vector>(from.data + queries.corners[entry] * stride + channel);
          sum += lanes < static_cast<float>(from.channels - channel) ? product : Vector{};
        }
        if (dots) dots[entry] = Sum(sum) * gain;
        sliced += sum * queries.barycentric[entry];
      }
      total += sliced;
    }
    return Sum(total);
  }
};

template <int kLanes>
struct Dispatch {
  // Calls `body` with the row kernels of the widest vector that divides the stride.
  template <int kWidth = kLanes, typename Body>
  static auto ForStride(int64_t stride, Body body) {
    if (stride == kWidth) return body(RowKernels<kWidth, true>());
    if constexpr (kWidth > 4) {
      if (stride % kWidth) return ForStride<kWidth / 2>(stride, body);
    }
    return body(RowKernels<kWidth, false>());
  }

  static void Locate(const Geometry& geometry, const PointSet& set, Range points,
                     VertexTable& table) {
    ForDims<PointKernels<kLanes>::template Locate>(geometry.dims, geometry, set, points, table);
  }

  static Range Span(const int32_t* indices, int64_t count) {
    uint32_t low = UINT32_MAX, high = 0;
    for (int64_t entry = 0; entry < count; ++entry) {
      const uint32_t index = indices[entry];
      low = index < low ? index : low;
      high = index > high ? index : high;
    }
    return {low, count ? int64_t{high} + 1 : 0};
  }

  static void Splat(const Simplices& sources, const float* values, Range points, const Range* owned,
                    const VertexValues& to) {
    ForStride(to.stride, [&](auto rows) {
      ForDims<decltype(rows)::template Splat>(to.dims, sources, values, points, owned, to);
    });
  }

  static void Blur(const int32_t* neighbours, Range vertices, const VertexValues& from, float* to) {
    ForStride(from.stride, [&](auto rows) { rows.Blur(neighbours, vertices, from, to); });
  }

  static void Slice(const Simplices& queries, const VertexValues& from, Range points, float gain,
                    bool accumulate, float* output) {
    ForStride(from.stride, [&](auto rows) {
      ForDims<decltype(rows)::template Slice>(from.dims, queries, from, points, gain, accumulate,
                                              output);
    });
  }

  static double Dot(const Simplices& queries, const VertexValues& from, Range points, float gain,
                    const float* cotangents, float* dots) {
    return ForStride(from.stride, [&](auto rows) {
      return rows.Dot(queries, from, points, gain, cotangents, dots);
    });
  }

  static constexpr Kernels Named(const char* name) {
    return {name, Locate, Span, Splat, Blur, Slice, Dot};
  }
};

}  // namespace
}  // namespace partcrf::cpu
