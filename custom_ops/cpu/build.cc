// Builds lattices on the CPU.
#include "custom_ops/core/simplex.h"
#include "custom_ops/cpu/backend.h"
#include "custom_ops/cpu/thread_pool.h"

namespace partcrf::cpu {
namespace {

PointSet ItemOf(const PointSet& set, int dims, int64_t item) {
  const int64_t first = item * set.count;
  return {set.count, set.features + first * dims, set.corners + first * (dims + 1),
          set.barycentric + first * (dims + 1)};
}

// Each thread numbers its share of the points in a table of its own. Merging the tables in order
// gives the numbers that one thread would have given.
void AddPoints(const Kernels& kernels, const Geometry& geometry, const PointSet& set, int threads,
               VertexTable& table) {
  const int parts = ThreadsFor(threads, set.count);
  std::vector<VertexTable> later_tables(parts - 1);
  std::vector<Range> shares(parts);
  ParallelShares(parts, set.count, [&](int64_t part, int64_t begin, int64_t end) {
    shares[part] = {begin, end};
    kernels.locate(geometry, set, shares[part], part ? later_tables[part - 1] : table);
  });
  std::vector<std::vector<int32_t>> numbers(parts - 1);
  for (int later = 0; later < parts - 1; ++later) {
    const VertexTable own = std::move(later_tables[later]);
    numbers[later].resize(own.size());
    for (int32_t vertex = 0; vertex < own.size(); ++vertex) {
      numbers[later][vertex] = table.Insert(own.key(vertex));
    }
  }
  ParallelFor(parts, parts - 1, [&](int64_t later) {
    const int32_t* number = numbers[later].data();
    int32_t* corner = set.corners + shares[later + 1].begin * (geometry.dims + 1);
    int32_t* end = set.corners + shares[later + 1].end * (geometry.dims + 1);
    for (; corner < end; ++corner) *corner = number[*corner];
  });
}

void Complete(const Geometry& geometry, VertexTable& table) {
  const int32_t touched = table.size();
  geometry.Complete([&](int axis, bool from_points) {
    const int32_t count = from_points ? touched : table.size();
    for (int32_t vertex = 0; vertex < count; ++vertex) {
      table.Insert(table.key(vertex) - geometry.steps[axis]);
      table.Insert(table.key(vertex) + geometry.steps[axis]);
    }
  });
}

void Link(const Geometry& geometry, const VertexTable& table, int threads, int32_t* neighbours) {
  const int64_t vertices = table.size();
  ParallelFor(ThreadsFor(threads, vertices), geometry.dims + 1, [&](int64_t axis) {
    int32_t* links = neighbours + axis * vertices * 2;
    std::fill_n(links, vertices * 2, table.size());
    for (int64_t vertex = 0; vertex < vertices; ++vertex) {
      const int64_t after = table.Find(table.key(vertex) + geometry.steps[axis]);
      if (after < 0) continue;
      links[2 * vertex + 1] = static_cast<int32_t>(after);
      links[2 * after] = static_cast<int32_t>(vertex);
    }
  });
}

}  // namespace

void CpuBackend::Build(const BuildTask& task) {
  const Geometry geometry(task.dims);
  const int threads_each = ThreadsEach(task.batch);
  std::vector<VertexTable> tables(task.batch);
  ParallelFor(threads_, task.batch, [&](int64_t item) {
    for (const PointSet& set : task.sets) {
      AddPoints(kernels_, geometry, ItemOf(set, task.dims, item), threads_each, tables[item]);
    }
    Complete(geometry, tables[item]);
  });
  std::vector<int32_t> vertices;
  for (const VertexTable& table : tables) vertices.push_back(table.size());
  int32_t* neighbours = task.LayOut(vertices);
  ParallelFor(threads_, task.batch, [&](int64_t item) {
    Link(geometry, tables[item], threads_each,
         neighbours + int64_t{task.offsets[item]} * (task.dims + 1) * 2);
  });
}

void CpuBackend::DifferentiateFeatures(const FeatureGradientTask& task) {
  const Geometry geometry(task.dims);
  ParallelShares(ThreadsFor(threads_, task.count), task.count,
                 [&](int64_t, int64_t begin, int64_t end) {
                   for (; begin < end; ++begin) FeatureGradient(geometry, task, begin);
                 });
}

}  // namespace partcrf::cpu
