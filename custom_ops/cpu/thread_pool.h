// Threads of our own, since TensorFlow's C API lends none.
#pragma once

#include <cstdint>
#include <functional>

namespace partcrf::cpu {

// The cores that this process may run on.
int AvailableCores();

// Runs body(0) to body(count - 1) on up to `threads` threads, the caller among them, and rethrows
// the first exception. Calls may nest, and may come from many threads at once.
void ParallelFor(int threads, int64_t count, const std::function<void(int64_t)>& body);

// Runs body(part, begin, end) at once on each of `parts` even shares of [0, count).
template <typename Body>
void ParallelShares(int parts, int64_t count, Body body) {
  ParallelFor(parts, parts,
              [&](int64_t part) { body(part, count * part / parts, count * (part + 1) / parts); });
}

}  // namespace partcrf::cpu
