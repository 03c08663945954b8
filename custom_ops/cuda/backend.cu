#include <cuda_runtime.h>

#include <algorithm>
#include <string>

#include "custom_ops/cuda/backend.h"
#include "custom_ops/cuda/device_backend.h"

namespace partcrf::cuda {

template <typename Step>
__global__ void RunStep(int64_t count, const Step step) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count;
       index += stride) {
    step(index);
  }
}

struct Gpu {
  cudaStream_t stream;
  Allocator Allocate;

  static void Check(cudaError_t error) {
    if (error != cudaSuccess)
      throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
  }

  void Fill(void* to, int byte, size_t bytes) {
    if (bytes) Check(cudaMemsetAsync(to, byte, bytes, stream));
  }

  // Waits, since one end is host memory that is about to be read or freed.
  void Copy(void* to, const void* from, size_t bytes) {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    Check(cudaStreamSynchronize(stream));
  }

  template <typename Step>
  void ForEach(int64_t count, Step step) {
    constexpr int kThreads = 256;
    if (count == 0) return;
    const int64_t blocks = std::min<int64_t>((count + kThreads - 1) / kThreads, 1 << 20);
    RunStep<<<static_cast<unsigned>(blocks), kThreads, 0, stream>>>(count, step);
    Check(cudaGetLastError());
  }
};

std::unique_ptr<Backend> MakeBackend(void* stream, Allocator allocator) {
  return std::make_unique<DeviceBackend<Gpu>>(
      Gpu{static_cast<cudaStream_t>(stream), std::move(allocator)});
}

// Compiled for the same architectures as every step.
__global__ void Probe() {}

const char* WhyUnusable(int device) {
  cudaFuncAttributes attributes;
  cudaError_t error = cudaSetDevice(device);
  if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, Probe);
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace partcrf::cuda
