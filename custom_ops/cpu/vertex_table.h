// Numbers vertices in the order in which they are first seen.
#pragma once

#include <vector>

#include "custom_ops/core/geometry.h"

namespace partcrf::cpu {

class VertexTable {
 public:
  int32_t size() const { return static_cast<int32_t>(keys_.size()); }
  Key key(int32_t vertex) const { return keys_[vertex]; }

  // The vertex's number, or -1.
  int32_t Find(Key key) const { return slots_[Probe(key)]; }

  int32_t Insert(Key key) {
    const size_t slot = Probe(key);
    return slots_[slot] >= 0 ? slots_[slot] : Append(key, slot);
  }

 private:
  static constexpr int kFirstBits = 6;

  size_t Probe(Key key) const {
    size_t slot = Scramble(key) >> (64 - bits_);
    while (slots_[slot] >= 0 && keys_[slots_[slot]] != key) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  int32_t Append(Key key, size_t slot) {
    Require(size() < kMaxCount, kTooManyVertices);
    slots_[slot] = size();
    keys_.push_back(key);
    // At most a quarter full, since each further probe is a mispredicted branch.
    if (keys_.size() * 4 > slots_.size()) {
      slots_.assign(size_t{1} << ++bits_, -1);
      for (int32_t vertex = 0; vertex < size(); ++vertex) slots_[Probe(keys_[vertex])] = vertex;
    }
    return size() - 1;
  }

  int bits_ = kFirstBits;
  std::vector<int32_t> slots_ = std::vector<int32_t>(1 << kFirstBits, -1);
  std::vector<Key> keys_;
};

}  // namespace partcrf::cpu
