// The ops' signatures and static shapes, through TensorFlow's C API.
#include <cstdio>
#include <initializer_list>
#include <memory>
#include <vector>

#include "tensorflow/c/ops.h"
#include "tensorflow/c/tf_status.h"

namespace partcrf::binding {
namespace {

constexpr int64_t kUnknown = -1;

// Shapes are checked when a kernel runs, so that a bad one is the same error in a graph and
// eagerly. Inference only passes on the sizes that it knows.
class Inference {
 public:
  Inference(TF_ShapeInferenceContext* context, TF_Status* status)
      : context_(context), status_(status) {
    TF_ShapeInferenceContextSetUnknownShape(context, status);
  }

  int inputs() const { return static_cast<int>(TF_ShapeInferenceContextNumInputs(context_)); }

  int64_t Size(int input, int axis) const {
    const Handle shape(TF_NewShapeHandle(), TF_DeleteShapeHandle);
    TF_ShapeInferenceContextGetInput(context_, input, shape.get(), status_);
    if (TF_ShapeInferenceContextRank(context_, shape.get()) != 3) return kUnknown;
    const std::unique_ptr<TF_DimensionHandle, void (*)(TF_DimensionHandle*)> size(
        TF_NewDimensionHandle(), TF_DeleteDimensionHandle);
    TF_ShapeInferenceContextDim(context_, shape.get(), axis, size.get());
    return TF_DimensionHandleValueKnown(size.get()) ? TF_DimensionHandleValue(size.get())
                                                    : kUnknown;
  }

  void Set(int output, std::initializer_list<int64_t> sizes) const {
    const Handle shape(TF_ShapeInferenceContextScalar(context_), TF_DeleteShapeHandle);
    for (int64_t size : sizes) {
      const Handle axis(TF_ShapeInferenceContextVectorFromSize(context_, size),
                        TF_DeleteShapeHandle);
      TF_ShapeInferenceContextConcatenateShapes(context_, shape.get(), axis.get(), shape.get(),
                                                status_);
    }
    TF_ShapeInferenceContextSetOutput(context_, output, shape.get(), status_);
  }

 private:
  using Handle = std::unique_ptr<TF_ShapeHandle, void (*)(TF_ShapeHandle*)>;
  TF_ShapeInferenceContext* const context_;
  TF_Status* const status_;
};

void BuildShapes(const Inference& op) {
  for (int set = 0; set < op.inputs(); ++set) {
    const int64_t dims = op.Size(set, 2);
    for (int output : {set, op.inputs() + set}) {
      op.Set(output, {op.Size(set, 0), op.Size(set, 1), dims == kUnknown ? kUnknown : dims + 1});
    }
  }
}

void BuildGradShapes(const Inference& op) {
  op.Set(0, {op.Size(0, 0), op.Size(0, 1), op.Size(0, 2)});
}
void FilterShapes(const Inference& op) { op.Set(0, {op.Size(0, 0), op.Size(3, 1), op.Size(0, 2)}); }
void FilterPairsShapes(const Inference& op) { op.Set(0, {kUnknown, op.Size(3, 1), op.Size(0, 2)}); }
void FilterGradShapes(const Inference& op) { op.Set(1, {op.Size(3, 0)}); }

using Specs = std::vector<const char*>;

Specs operator+(Specs first, const Specs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <void (*kShapes)(const Inference&)>
void Define(const char* name, const Specs& attributes, const Specs& inputs, const Specs& outputs) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(name);
  for (const char* spec : attributes) TF_OpDefinitionBuilderAddAttr(builder, spec);
  for (const char* spec : inputs) TF_OpDefinitionBuilderAddInput(builder, spec);
  for (const char* spec : outputs) TF_OpDefinitionBuilderAddOutput(builder, spec);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(
      builder,
      [](TF_ShapeInferenceContext* context, TF_Status* status) { kShapes({context, status}); });
  TF_Status* status = TF_NewStatus();
  TF_RegisterOpDefinition(builder, status);
  if (TF_GetCode(status) != TF_OK) std::fprintf(stderr, "%s: %s\n", name, TF_Message(status));
  TF_DeleteStatus(status);
}

[[maybe_unused]] const bool kDefined = [] {
  const Specs filter = {
      "values: float",        "source_corners: int32",    "source_barycentric: float",
      "query_corners: int32", "query_barycentric: float", "neighbours: int32",
      "offsets: int32"};
  const Specs routed = filter + Specs{"sources: int32", "targets: int32", "gains: float"};
  Define<BuildShapes>("PartcrfBuild", {"sets: int >= 1"}, {"points: sets * float"},
                      {"corners: sets * int32", "barycentric: sets * float", "neighbours: int32",
                       "offsets: int32"});
  Define<BuildGradShapes>("PartcrfBuildGrad", {}, {"points: float", "barycentric_gradient: float"},
                          {"gradient: float"});
  Define<FilterShapes>("PartcrfFilter", {"reverse: bool"}, filter, {"output: float"});
  Define<FilterPairsShapes>("PartcrfFilterPairs", {"reverse: bool"},
                            routed + Specs{"num_targets: int32"}, {"output: float"});
  Define<FilterGradShapes>("PartcrfFilterGrad", {"reverse: bool", "barycentric: bool"},
                           routed + Specs{"cotangents: float"},
                           {"barycentric_gradient: float", "gains_gradient: float"});
  return true;
}();

}  // namespace
}  // namespace partcrf::binding
