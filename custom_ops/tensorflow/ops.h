// What each op does with its tensors, whichever device and kernel API it runs on.
#pragma once

#include <array>
#include <vector>

#include "custom_ops/core/lattice.h"

namespace partcrf::binding {

using Shape = std::vector<int64_t>;

struct Input {
  const void* data;
  Shape shape;
};

// One run of a kernel. Every tensor is of int32 or float.
class Call {
 public:
  virtual ~Call() = default;
  virtual void* Allocate(int output, const Shape& shape) = 0;

  std::vector<Input> inputs;
};

struct Attributes {
  bool reversed = false;
  bool barycentric = false;
};

struct Op {
  const char* name;
  void (*run)(Call&, const Attributes&, Backend&);
  std::vector<const char*> host_arguments;  // What a GPU kernel keeps in host memory.
};

constexpr size_t kNumOps = 5;
const std::array<Op, kNumOps>& Ops();

}  // namespace partcrf::binding
