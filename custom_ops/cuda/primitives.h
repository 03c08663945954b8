// What the CUDA core's steps are made of. Each also compiles for the host, where tests run it.
#pragma once

#include <functional>
#include <memory>

#include "custom_ops/core/simplex.h"

#ifdef __CUDACC__
#define PARTCRF_STEP __host__ __device__
#else
#define PARTCRF_STEP
#endif

namespace partcrf::cuda {

// Each returns what the address held before.
PARTCRF_SHARED Key AtomicExchangeIf(Key* address, Key expected, Key desired) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(address), expected, desired);
#else
  __atomic_compare_exchange_n(address, &expected, desired, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
  return expected;
#endif
}

template <typename Scalar>
PARTCRF_SHARED Scalar AtomicAdd(Scalar* address, Scalar term) {
#ifdef __CUDA_ARCH__
  return atomicAdd(address, term);
#else
  Scalar before{}, after;
  do {
    after = before + term;
  } while (!__atomic_compare_exchange(address, &before, &after, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED));
  return before;
#endif
}

// Stores the same word from any number of threads.
PARTCRF_SHARED void Raise(int32_t* flag) {
#ifdef __CUDA_ARCH__
  *flag = 1;
#else
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

// Typed memory on a Device, which offers Allocate(bytes), Fill(to, byte, bytes),
// Copy(to, from, bytes) in either direction, and ForEach(count, step), all in one order.
template <typename Device, typename Element>
class Buffer {
 public:
  Buffer(Device& device, int64_t size)
      : device_(device), size_(size), memory_(device.Allocate((size + 1) * sizeof(Element))) {}

  Buffer(Device& device, const std::vector<Element>& elements) : Buffer(device, elements.size()) {
    if (size_) device.Copy(data(), elements.data(), size_ * sizeof(Element));
  }

  static Buffer Filled(Device& device, int64_t size, int byte) {
    Buffer buffer(device, size);
    device.Fill(buffer.data(), byte, size * sizeof(Element));
    return buffer;
  }

  Element* data() const { return static_cast<Element*>(memory_.get()); }

  std::vector<Element> Download() const {
    std::vector<Element> elements(size_);
    if (size_) device_.Copy(elements.data(), data(), size_ * sizeof(Element));
    return elements;
  }

 private:
  Device& device_;
  int64_t size_;
  std::shared_ptr<void> memory_;
};

}  // namespace partcrf::cuda
