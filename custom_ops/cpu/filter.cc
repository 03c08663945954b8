// Splats, blurs and slices on the CPU.
#include <memory>
#include <numeric>

#include "custom_ops/cpu/backend.h"
#include "custom_ops/cpu/thread_pool.h"

namespace partcrf::cpu {
namespace {

// Points are checked, shared out and summed in blocks, whose size is the same on any machine.
constexpr int64_t kBlock = 1024;
constexpr size_t kCacheLine = 64;

int64_t BlocksOf(const Simplices& points) { return (points.count + kBlock - 1) / kBlock; }

Range PointsOf(const Simplices& points, int64_t block) {
  return {block * kBlock, std::min((block + 1) * kBlock, points.count)};
}

// One item's values, splatted and blurred, and ready to be read at its queries.
class BlurredItem {
 public:
  BlurredItem(const Kernels& kernels, const FilterTask& task, int64_t item, int threads)
      : kernels_(kernels),
        threads_(threads),
        corners_(task.lattice.dims + 1),
        queries_(ItemOf(task.lattice.queries, item)) {
    const Lattice& lattice = task.lattice;
    const uint32_t vertices = lattice.offsets[item + 1] - lattice.offsets[item];
    const int64_t stride = task.channels <= 4 ? 4 : (task.channels + 7) / 8 * 8;
    const int64_t size = (int64_t{vertices} + 1) * stride;
    size_t bytes = 2 * size * sizeof(float) + kCacheLine;
    storage_.reset(new char[bytes]);
    void* start = storage_.get();
    std::align(kCacheLine, 2 * size * sizeof(float), start, bytes);
    values_ = {static_cast<float*>(start), task.channels, stride, lattice.dims, vertices};
    float* spare = values_.data + size;
    std::fill_n(spare - stride, stride, 0.0f);
    std::fill_n(spare + size - stride, stride, 0.0f);

    Splat(ItemOf(lattice.sources, item),
          task.values + task.routing.source(item) * lattice.sources.count * task.channels);
    for (int pass = 0; pass < corners_; ++pass) {
      const int64_t axis = lattice.reversed ? lattice.dims - pass : pass;
      Blur(lattice.neighbours + (int64_t{lattice.offsets[item]} * corners_ + axis * vertices) * 2,
           spare);
      std::swap(values_.data, spare);
    }
  }

  void Slice(float gain, bool accumulate, float* output) const {
    ForQueryBlocks([&](int64_t, Range points) {
      kernels_.slice(queries_, values_, points, gain, accumulate, output);
    });
  }

  double Dot(float gain, const float* cotangents, float* dots) const {
    std::vector<double> sums(BlocksOf(queries_));
    ForQueryBlocks([&](int64_t block, Range points) {
      sums[block] = kernels_.dot(queries_, values_, points, gain, cotangents, dots);
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  Simplices ItemOf(const Simplices& all, int64_t item) const {
    const int64_t first = item * all.count * corners_;
    return {all.count, all.corners + first, all.barycentric + first};
  }

  Range CheckedSpan(const Simplices& simplices, Range points) const {
    const Range span = kernels_.span(simplices.corners + points.begin * corners_,
                                     (points.end - points.begin) * corners_);
    Require(span.end <= values_.vertices, kCorruptLattice);
    return span;
  }

  template <typename Body>
  void ForBlocks(const Simplices& simplices, Body body) const {
    ParallelShares(ThreadsFor(threads_, simplices.count), BlocksOf(simplices),
                   [&](int64_t, int64_t begin, int64_t end) {
                     for (; begin < end; ++begin) body(begin, PointsOf(simplices, begin));
                   });
  }

  template <typename Body>
  void ForQueryBlocks(Body body) const {
    ForBlocks(queries_, [&](int64_t block, Range points) {
      CheckedSpan(queries_, points);
      body(block, points);
    });
  }

  // Each thread owns a range of vertices and visits the points in order, so no sum depends on the
  // threads. Vertices are numbered as the points reach them, so most blocks concern one thread.
  void Splat(const Simplices& sources, const float* values) {
    const int64_t blocks = BlocksOf(sources);
    std::vector<Range> spans(blocks);
    ForBlocks(sources,
              [&](int64_t block, Range points) { spans[block] = CheckedSpan(sources, points); });
    const int parts = ThreadsFor(threads_, sources.count);
    std::vector<int64_t> bounds(parts + 1, values_.vertices);
    bounds[0] = 0;
    for (int part = 1; part < parts; ++part) {
      const Range span = spans[blocks * part / parts];
      bounds[part] = std::max(bounds[part - 1], (span.begin + span.end) / 2);
    }
    ParallelFor(parts, parts, [&](int64_t part) {
      const Range owned = {bounds[part], bounds[part + 1]};
      std::fill(values_.data + owned.begin * values_.stride,
                values_.data + owned.end * values_.stride, 0.0f);
      for (int64_t block = 0; block < blocks; ++block) {
        const Range span = spans[block];
        if (span.end <= owned.begin || span.begin >= owned.end) continue;
        const bool shared = span.begin < owned.begin || span.end > owned.end;
        kernels_.splat(sources, values, PointsOf(sources, block), shared ? &owned : nullptr,
                       values_);
      }
    });
  }

  void Blur(const int32_t* neighbours, float* to) const {
    ParallelShares(ThreadsFor(threads_, values_.vertices / 2), values_.vertices,
                   [&](int64_t, int64_t begin, int64_t end) {
                     const Range span = kernels_.span(neighbours + 2 * begin, 2 * (end - begin));
                     Require(span.end <= values_.vertices + 1, kCorruptLattice);
                     kernels_.blur(neighbours, {begin, end}, values_, to);
                   });
  }

  const Kernels& kernels_;
  const int threads_, corners_;
  const Simplices queries_;
  std::unique_ptr<char[]> storage_;
  VertexValues values_;
};

}  // namespace

void CpuBackend::Filter(const FilterTask& task, float* output) {
  const Routing& routing = task.routing;
  const int64_t row_size = task.lattice.queries.count * task.channels;
  if (row_size == 0) return;
  const float gain = Geometry(task.lattice.dims).gain;
  // One thread adds up each target, in the order of the items.
  std::vector<std::vector<int64_t>> items_of(routing.num_targets);
  for (int64_t item = 0; item < task.lattice.batch; ++item) {
    items_of[routing.target(item)].push_back(item);
  }
  ParallelFor(threads_, routing.num_targets, [&](int64_t target) {
    float* row = output + target * row_size;
    if (items_of[target].empty()) std::fill_n(row, row_size, 0.0f);
    for (int64_t item : items_of[target]) {
      BlurredItem(kernels_, task, item, ThreadsEach(routing.num_targets))
          .Slice(gain * routing.gain(item), item != items_of[target].front(), row);
    }
  });
}

void CpuBackend::Differentiate(const FilterTask& task, const FilterGradient& gradient) {
  const Lattice& lattice = task.lattice;
  const int64_t entries = lattice.queries.count * (lattice.dims + 1);
  if (task.channels == 0) {
    std::fill_n(gradient.gains, lattice.batch, 0.0f);
    if (gradient.barycentric) std::fill_n(gradient.barycentric, lattice.batch * entries, 0.0f);
    return;
  }
  const float gain = Geometry(lattice.dims).gain;
  ParallelFor(threads_, lattice.batch, [&](int64_t item) {
    const float* cotangents =
        gradient.cotangents + task.routing.target(item) * lattice.queries.count * task.channels;
    float* dots = gradient.barycentric ? gradient.barycentric + item * entries : nullptr;
    const BlurredItem blurred(kernels_, task, item, ThreadsEach(lattice.batch));
    gradient.gains[item] =
        static_cast<float>(gain * blurred.Dot(gain * task.routing.gain(item), cotangents, dots));
  });
}

}  // namespace partcrf::cpu
