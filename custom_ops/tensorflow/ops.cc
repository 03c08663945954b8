#include "custom_ops/tensorflow/ops.h"

#include <algorithm>
#include <string>

namespace partcrf::binding {
namespace {

// The inputs of the filtering ops, each of which takes a prefix of this list.
enum FilterInput {
  kValues,
  kSourceCorners,
  kSourceBarycentric,
  kQueryCorners,
  kQueryBarycentric,
  kNeighbours,
  kOffsets,
  kSources,
  kTargets,
  kGains,
  kNumTargetsOrCotangents,
};

constexpr int64_t kAny = -1;
// An item costs memory even when it has no points.
constexpr int64_t kMaxRows = 1 << 24;

std::string Describe(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) {
    text += (text.empty() ? "" : ", ") + (size == kAny ? "?" : std::to_string(size));
  }
  return "[" + text + "]";
}

void RequireShape(const Input& input, const char* name, const Shape& expected) {
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == kAny || size == wanted; };
  if (!std::equal(input.shape.begin(), input.shape.end(), expected.begin(), expected.end(), fits)) {
    throw std::invalid_argument(std::string(name) + " must have shape " + Describe(expected) +
                                ", received " + Describe(input.shape));
  }
}

// Takes [rows, points, channels] and returns it, if it is within the limits.
const Shape& RequireWithinLimit(const Shape& shape, const char* name) {
  const bool too_long = shape[0] > kMaxRows || std::max(shape[1], shape[2]) > kMaxCount;
  if (too_long || static_cast<double>(shape[0]) * shape[1] * shape[2] > 0x1p40) {
    throw std::invalid_argument(std::string(name) + " is past the limit of [2^24, 2^30, 2^30]" +
                                " and 2^40 in all, with shape " + Describe(shape));
  }
  return shape;
}

int RequireDims(int64_t dims) {
  if (dims < 1 || dims > kMaxDims) {
    throw std::invalid_argument("a point must have 1 to 16 features, received " +
                                std::to_string(dims));
  }
  return static_cast<int>(dims);
}

const float* Floats(const Input& input) { return static_cast<const float*>(input.data); }
const int32_t* Ints(const Input& input) { return static_cast<const int32_t*>(input.data); }

template <typename Scalar>
Scalar* Allocate(Call& call, int output, const Shape& shape) {
  return static_cast<Scalar*>(call.Allocate(output, shape));
}

Lattice ReadLattice(const std::vector<Input>& inputs, bool reversed) {
  RequireShape(inputs[kSourceCorners], "source_corners", {kAny, kAny, kAny});
  const Shape& sources = RequireWithinLimit(inputs[kSourceCorners].shape, "source_corners");
  const int64_t batch = sources[0];
  const int dims = RequireDims(sources[2] - 1);
  RequireShape(inputs[kQueryCorners], "query_corners", {batch, kAny, dims + 1});
  const Shape& queries = RequireWithinLimit(inputs[kQueryCorners].shape, "query_corners");
  RequireShape(inputs[kSourceBarycentric], "source_barycentric", sources);
  RequireShape(inputs[kQueryBarycentric], "query_barycentric", queries);
  RequireShape(inputs[kOffsets], "offsets", {batch + 1});
  const int32_t* offsets = Ints(inputs[kOffsets]);
  Require(offsets[0] == 0 && std::is_sorted(offsets, offsets + batch + 1) &&
              offsets[batch] <= kMaxCount,
          kCorruptLattice);
  RequireShape(inputs[kNeighbours], "neighbours", {int64_t{offsets[batch]} * (dims + 1), 2});
  return {batch,
          dims,
          {sources[1], Ints(inputs[kSourceCorners]), Floats(inputs[kSourceBarycentric])},
          {queries[1], Ints(inputs[kQueryCorners]), Floats(inputs[kQueryBarycentric])},
          Ints(inputs[kNeighbours]),
          offsets,
          reversed};
}

const int32_t* ReadRows(const Input& input, const char* name, int64_t batch, int64_t rows) {
  RequireShape(input, name, {batch});
  for (const int32_t* row = Ints(input); row < Ints(input) + batch; ++row) {
    if (*row < 0 || *row >= rows) {
      throw std::invalid_argument(std::string(name) + " must be in [0, " + std::to_string(rows) +
                                  "), received " + std::to_string(*row));
    }
  }
  return Ints(input);
}

FilterTask ReadTask(const std::vector<Input>& inputs, bool reversed) {
  const Lattice lattice = ReadLattice(inputs, reversed);
  const bool routed = inputs.size() > kSources;
  RequireShape(inputs[kValues], "values",
               {routed ? kAny : lattice.batch, lattice.sources.count, kAny});
  const int64_t channels = RequireWithinLimit(inputs[kValues].shape, "values")[2];
  return {lattice, Routing{lattice.batch}, channels, Floats(inputs[kValues])};
}

Routing ReadRouting(const std::vector<Input>& inputs, int64_t batch, int64_t num_targets) {
  RequireShape(inputs[kGains], "weights", {batch});
  return {num_targets, ReadRows(inputs[kSources], "sources", batch, inputs[kValues].shape[0]),
          ReadRows(inputs[kTargets], "targets", batch, num_targets), Floats(inputs[kGains])};
}

void RunFilter(Call& call, const FilterTask& task, Backend& backend) {
  const Shape shape = {task.routing.num_targets, task.lattice.queries.count, task.channels};
  backend.Filter(task, Allocate<float>(call, 0, RequireWithinLimit(shape, "the output")));
}

void Build(Call& call, const Attributes&, Backend& backend) {
  const int sets = static_cast<int>(call.inputs.size());
  RequireShape(call.inputs[0], "features", {kAny, kAny, kAny});
  BuildTask task{};
  task.batch = call.inputs[0].shape[0];
  task.dims = RequireDims(call.inputs[0].shape[2]);
  for (int set = 0; set < sets; ++set) {
    const char* name = set ? "queries" : "features";
    RequireShape(call.inputs[set], name, {task.batch, kAny, task.dims});
    const int64_t count = RequireWithinLimit(call.inputs[set].shape, name)[1];
    const Shape shape = {task.batch, count, task.dims + 1};
    task.sets.push_back({count, Floats(call.inputs[set]), Allocate<int32_t>(call, set, shape),
                         Allocate<float>(call, sets + set, shape)});
  }
  task.allocate_neighbours = [&](int64_t vertices) {
    return Allocate<int32_t>(call, 2 * sets, {vertices * (task.dims + 1), 2});
  };
  task.offsets = Allocate<int32_t>(call, 2 * sets + 1, {task.batch + 1});
  backend.Build(task);
}

void BuildGrad(Call& call, const Attributes&, Backend& backend) {
  RequireShape(call.inputs[0], "features", {kAny, kAny, kAny});
  const Shape& shape = RequireWithinLimit(call.inputs[0].shape, "features");
  const int dims = RequireDims(shape[2]);
  RequireShape(call.inputs[1], "barycentric_gradient", {shape[0], shape[1], dims + 1});
  backend.DifferentiateFeatures({shape[0] * shape[1], dims, Floats(call.inputs[0]),
                                 Floats(call.inputs[1]), Allocate<float>(call, 0, shape)});
}

void Filter(Call& call, const Attributes& attributes, Backend& backend) {
  RunFilter(call, ReadTask(call.inputs, attributes.reversed), backend);
}

void FilterPairs(Call& call, const Attributes& attributes, Backend& backend) {
  FilterTask task = ReadTask(call.inputs, attributes.reversed);
  RequireShape(call.inputs[kNumTargetsOrCotangents], "num_targets", {});
  const int64_t num_targets = *Ints(call.inputs[kNumTargetsOrCotangents]);
  Require(num_targets >= 0, "num_targets must not be negative");
  task.routing = ReadRouting(call.inputs, task.lattice.batch, num_targets);
  RunFilter(call, task, backend);
}

void FilterGrad(Call& call, const Attributes& attributes, Backend& backend) {
  FilterTask task = ReadTask(call.inputs, attributes.reversed);
  const Input& cotangents = call.inputs[kNumTargetsOrCotangents];
  RequireShape(cotangents, "cotangents", {kAny, task.lattice.queries.count, task.channels});
  task.routing = ReadRouting(call.inputs, task.lattice.batch, cotangents.shape[0]);
  float* barycentric = Allocate<float>(
      call, 0, attributes.barycentric ? call.inputs[kQueryCorners].shape : Shape{0});
  backend.Differentiate(task, {Floats(cotangents), attributes.barycentric ? barycentric : nullptr,
                               Allocate<float>(call, 1, {task.lattice.batch})});
}

}  // namespace

const std::array<Op, kNumOps>& Ops() {
  static const std::array<Op, kNumOps> ops = {{
      {"PartcrfBuild", Build, {"offsets"}},
      {"PartcrfBuildGrad", BuildGrad, {}},
      {"PartcrfFilter", Filter, {"offsets"}},
      {"PartcrfFilterPairs",
       FilterPairs,
       {"offsets", "sources", "targets", "gains", "num_targets"}},
      {"PartcrfFilterGrad", FilterGrad, {"offsets", "sources", "targets", "gains"}},
  }};
  return ops;
}

}  // namespace partcrf::binding
