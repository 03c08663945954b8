// The CUDA core, for callers that a plain C++ compiler builds.
#pragma once

#include <functional>
#include <memory>

#include "custom_ops/core/lattice.h"

namespace partcrf::cuda {

// Returns device memory. It is released while work on it may still be queued, so the allocator must
// reuse it only in the order of the stream.
using Allocator = std::function<std::shared_ptr<void>(size_t bytes)>;

// Queues its work on `stream`, a cudaStream_t. Sums are atomic, so their last bits vary by run.
std::unique_ptr<Backend> MakeBackend(void* stream, Allocator allocator);

// Why this build cannot run on a device, such as an old driver or no code for it. Null if it can.
const char* WhyUnusable(int device);

}  // namespace partcrf::cuda
