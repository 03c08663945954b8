// A random filtering problem that any backend can solve, and the checks that every backend takes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory_resource>
#include <random>
#include <vector>

#include "custom_ops/cpu/backend.h"

#define CHECK(condition) \
  ((condition) ? void() : ::partcrf::tests::Fail(__FILE__, __LINE__, #condition))

namespace partcrf::tests {

[[noreturn]] inline void Fail(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
  std::exit(1);
}

// A GPU test makes managed memory the default resource, so that both processors can reach these.
using Floats = std::pmr::vector<float>;
using Ints = std::pmr::vector<int32_t>;

inline double RelativeError(const Floats& actual, const Floats& expected) {
  CHECK(actual.size() == expected.size());
  double error = 0, norm = 1e-30;
  for (size_t index = 0; index < actual.size(); ++index) {
    error += std::pow(actual[index] - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  return std::sqrt(error / norm);
}

struct Sizes {
  int64_t batch, sources, queries;
  int dims;
  int64_t channels;
  float spread;  // Features lie in a cube of this side.
};

struct Side {
  int64_t count;
  Floats features, barycentric;
  Ints corners;

  PointSet Points() { return {count, features.data(), corners.data(), barycentric.data()}; }
  Simplices Placed() const { return {count, corners.data(), barycentric.data()}; }
};

struct Problem {
  explicit Problem(Sizes sizes)
      : sizes(sizes),
        sources(RandomSide(sizes.sources)),
        queries(RandomSide(sizes.queries)),
        values(Random(sizes.batch * sizes.sources * sizes.channels, 1)),
        cotangents(Random(sizes.batch * sizes.queries * sizes.channels, 1)),
        output(cotangents.size()),
        offsets(sizes.batch + 1) {
    for (int item = 0; item < sizes.batch; ++item) {
      source_rows.push_back(sizes.batch - 1 - item);
      target_rows.push_back(item / 2);  // Some targets sum two items, and some get none.
      gains.push_back(item + 0.5f);
    }
  }

  void Build(Backend& backend) {
    const auto allocate = [&](int64_t vertices) {
      neighbours.resize(vertices * (sizes.dims + 1) * 2);
      return neighbours.data();
    };
    backend.Build(
        {sizes.batch, sizes.dims, {sources.Points(), queries.Points()}, offsets.data(), allocate});
  }

  FilterTask Task() const {
    return {{sizes.batch, sizes.dims, sources.Placed(), queries.Placed(), neighbours.data(),
             offsets.data(), false},
            {sizes.batch, source_rows.data(), target_rows.data(), gains.data()},
            sizes.channels,
            values.data()};
  }

  FilterTask AdjointTask() const {
    FilterTask task = Task();
    std::swap(task.lattice.sources, task.lattice.queries);
    std::swap(task.routing.sources, task.routing.targets);
    task.lattice.reversed = true;
    task.values = cotangents.data();
    return task;
  }

  // The output, then the gradients of <cotangents, output> for values, gains and queries.
  std::vector<Floats> Solve(Backend& backend, void (*wait)() = [] {}) {
    Floats of_values(values.size()), of_gains(sizes.batch), of_queries(queries.features.size());
    Floats of_barycentric(queries.barycentric.size());
    Build(backend);
    backend.Filter(Task(), output.data());
    backend.Filter(AdjointTask(), of_values.data());
    backend.Differentiate(Task(), {cotangents.data(), of_barycentric.data(), of_gains.data()});
    backend.DifferentiateFeatures({sizes.batch * sizes.queries, sizes.dims, queries.features.data(),
                                   of_barycentric.data(), of_queries.data()});
    wait();
    return {output, of_values, of_gains, of_queries};
  }

  Floats Random(int64_t count, float limit) {
    Floats numbers(count);
    for (float& number : numbers) number = limit * (random() % 65536) / 65536;
    return numbers;
  }

  Side RandomSide(int64_t count) {
    const int64_t points = sizes.batch * count, entries = points * (sizes.dims + 1);
    return {count, Random(points * sizes.dims, sizes.spread), Floats(entries), Ints(entries)};
  }

  std::mt19937 random{7};
  Sizes sizes;
  Side sources, queries;
  Floats values, cotangents, output;
  Ints neighbours;
  std::vector<int32_t> offsets, source_rows, target_rows;
  std::vector<float> gains;
};

inline void CheckAgreesWithBaseline(Backend& backend, void (*wait)() = [] {}) {
  std::vector<Sizes> cases = {{0, 5, 5, 2, 3, 1},        {2, 0, 5, 2, 3, 1},
                              {2, 5, 0, 2, 3, 1},        {2, 5, 5, 2, 0, 1},
                              {1, 9000, 9000, 2, 2, 40}, {2, 700, 9, 3, 1, 900}};
  const int64_t channels[] = {1, 4, 5, 8, 10, 16, 21, 32};
  for (int dims = 1; dims <= kMaxDims; ++dims) {
    cases.push_back({3, 130, 67, dims, channels[dims % 8], 8.0f / dims});
  }
  cpu::CpuBackend baseline(1, cpu::kBaselineKernels);
  for (const Sizes& sizes : cases) {
    Problem problem(sizes), reference(sizes);
    const auto actual = problem.Solve(backend, wait), expected = reference.Solve(baseline);
    CHECK(problem.offsets == reference.offsets);
    for (size_t part = 0; part < actual.size(); ++part) {
      CHECK(RelativeError(actual[part], expected[part]) < 1e-4);
    }
  }
}

template <typename Body>
bool IsRefused(Body body) {
  try {
    body();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

inline void CheckRefusesBadInput(Backend& backend, void (*wait)() = [] {}) {
  const Sizes sizes = {2, 70, 70, 2, 3, 5};
  for (float bad : {NAN, INFINITY, -INFINITY, 3e38f, -1.1e5f}) {
    Problem problem(sizes);
    problem.queries.features.back() = bad;
    CHECK(IsRefused([&] { problem.Build(backend); }));
  }
  Problem problem(sizes);
  problem.Solve(backend, wait);
  const int32_t vertices = problem.offsets[2] - problem.offsets[1];
  for (Ints* indices : {&problem.sources.corners, &problem.queries.corners, &problem.neighbours}) {
    const int32_t good = indices->back();
    for (int32_t bad : {-1, INT32_MAX, vertices + (indices == &problem.neighbours)}) {
      indices->back() = bad;
      CHECK(IsRefused([&] { backend.Filter(problem.Task(), problem.output.data()); }));
    }
    indices->back() = good;
  }
}

}  // namespace partcrf::tests
