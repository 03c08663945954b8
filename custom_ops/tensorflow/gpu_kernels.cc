// Registers the GPU kernels. The C API lends no CUDA stream, so this uses the C++ API, and its
// library suits only the TensorFlow release that it was built against. So loading it registers
// nothing: ops/library.py first checks the release and the devices.
#include <memory>
#include <new>

#include "custom_ops/cuda/backend.h"
#include "custom_ops/tensorflow/ops.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/determinism.h"
#include "xla/stream_executor/stream.h"

namespace partcrf::binding {
namespace {

namespace tf = tensorflow;

tf::TensorShape ToTensorShape(const Shape& sizes) {
  tf::TensorShape shape;
  for (int64_t size : sizes) shape.AddDim(size);
  return shape;
}

class GpuCall final : public Call {
 public:
  explicit GpuCall(tf::OpKernelContext* context) : context_(context) {
    for (int index = 0; index < context->num_inputs(); ++index) {
      const tf::Tensor& tensor = context->input(index);
      const auto sizes = tensor.shape().dim_sizes();
      inputs.push_back({tensor.data(), Shape(sizes.begin(), sizes.end())});
    }
  }

  void* Allocate(int output, const Shape& shape) override {
    tf::Tensor* tensor = nullptr;
    if (!context_->allocate_output(output, ToTensorShape(shape), &tensor).ok())
      throw std::bad_alloc();
    return tensor->data();
  }

  // TensorFlow has already claimed most of the GPU's memory, so scratch must come from its share.
  std::shared_ptr<void> Scratch(size_t bytes) {
    const auto tensor = std::make_shared<tf::Tensor>();
    const tf::TensorShape shape = ToTensorShape({static_cast<int64_t>(bytes)});
    if (!context_->allocate_temp(tf::DT_UINT8, shape, tensor.get()).ok()) throw std::bad_alloc();
    return {tensor, tensor->data()};
  }

 private:
  tf::OpKernelContext* const context_;
};

class GpuKernel final : public tf::OpKernel {
 public:
  explicit GpuKernel(tf::OpKernelConstruction* construction) : OpKernel(construction) {
    for (const Op& op : Ops()) {
      if (type_string() == op.name) op_ = &op;
    }
    // An op without one of these keeps the default.
    construction->GetAttr("reverse", &attributes_.reversed).IgnoreError();
    construction->GetAttr("barycentric", &attributes_.barycentric).IgnoreError();
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES(context, !tf::OpDeterminismRequired(),
                absl::UnimplementedError("the lattice is not deterministic on a GPU: "
                                         "run it under tf.device(\"CPU\")"));
    void* stream = context->op_device_context()->stream()->platform_specific_handle().stream;
    try {
      GpuCall call(context);
      const auto scratch = [&](size_t bytes) { return call.Scratch(bytes); };
      op_->run(call, attributes_, *cuda::MakeBackend(stream, scratch));
    } catch (const std::invalid_argument& error) {
      context->SetStatus(absl::InvalidArgumentError(error.what()));
    } catch (const std::bad_alloc&) {
      context->SetStatus(absl::ResourceExhaustedError("out of GPU memory for the lattice"));
    } catch (const std::exception& error) {
      context->SetStatus(absl::InternalError(error.what()));
    }
  }

 private:
  const Op* op_ = nullptr;
  Attributes attributes_;
};

void RegisterKernels() {
  for (const Op& op : Ops()) {
    tf::KernelDefBuilder definition(op.name);
    definition.Device(tf::DEVICE_GPU);
    for (const char* argument : op.host_arguments) definition.HostMemory(argument);
    tf::kernel_factory::OpKernelRegistrar(
        definition.Build(), op.name, [](tf::OpKernelConstruction* construction) -> tf::OpKernel* {
          return new GpuKernel(construction);
        });
  }
}

}  // namespace
}  // namespace partcrf::binding

#pragma GCC visibility push(default)
extern "C" {
const char* PartcrfTensorFlowVersion() { return PARTCRF_TENSORFLOW_VERSION; }
const char* PartcrfWhyUnusable(int device) { return partcrf::cuda::WhyUnusable(device); }
void PartcrfRegisterGpuKernels() { partcrf::binding::RegisterKernels(); }
}
#pragma GCC visibility pop
