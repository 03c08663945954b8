// Builds the lattices of a whole batch at once, in lock-free hash tables.
#pragma once

#include <algorithm>

#include "custom_ops/cuda/primitives.h"

namespace partcrf::cuda {

// One table of 2^bits slots for each item, which may hold half as many vertices.
struct Tables {
  static constexpr Key kEmpty = ~Key{0};
  static constexpr int kMaxProbes = 256;

  int bits;
  Key* slot_keys;          // [B, slots]
  int32_t* slot_vertices;  // [B, slots]
  Key* vertex_keys;        // [B, room]
  int32_t* counts;         // [B]
  int32_t* overflowed;

  PARTCRF_SHARED int64_t slots() const { return int64_t{1} << bits; }
  PARTCRF_SHARED int64_t room() const { return slots() / 2; }

  // Returns the key's slot. The vertex's number is there only once the whole step has ended.
  PARTCRF_SHARED int32_t Insert(int64_t item, Key key) const {
    int64_t slot = Scramble(key) >> (64 - bits);
    for (int probe = 0; probe < kMaxProbes; ++probe, slot = (slot + 1) & (slots() - 1)) {
      const Key found = AtomicExchangeIf(slot_keys + item * slots() + slot, kEmpty, key);
      if (found == kEmpty) {
        const uint32_t vertex = AtomicAdd(counts + item, 1);
        if (vertex >= room()) break;
        slot_vertices[item * slots() + slot] = vertex;
        vertex_keys[item * room() + vertex] = key;
      }
      if (found == kEmpty || found == key) return static_cast<int32_t>(slot);
    }
    Raise(overflowed);
    return 0;
  }

  // The key's vertex, or the item's count of vertices.
  PARTCRF_SHARED int32_t Find(int64_t item, Key key) const {
    for (int64_t slot = Scramble(key) >> (64 - bits);; slot = (slot + 1) & (slots() - 1)) {
      const Key found = slot_keys[item * slots() + slot];
      if (found == kEmpty) return counts[item];
      if (found == key) return slot_vertices[item * slots() + slot];
    }
  }
};

// Leaves slots, not yet vertex numbers, in the set's corners.
template <typename Device>
void InsertPoints(Device& device, const Geometry geometry, int64_t batch, const PointSet set,
                  const Tables tables, int32_t* refused) {
  device.ForEach(batch * set.count, [=] PARTCRF_STEP(int64_t point) {
    const int dims = geometry.dims;
    const Simplex<float, int32_t> simplex(geometry, dims, set.features + point * dims);
    if (simplex.refused) Raise(refused);
    Key keys[kMaxDims + 1];
    CornerKeys(geometry, dims, simplex.cell, simplex.rank, 1, keys);
    for (int corner = 0; corner <= dims; ++corner) {
      set.corners[point * (dims + 1) + corner] = tables.Insert(point / set.count, keys[corner]);
      set.barycentric[point * (dims + 1) + corner] = simplex.barycentric[corner];
    }
  });
}

template <typename Device>
void NumberCorners(Device& device, int dims, int64_t batch, const PointSet set,
                   const Tables tables) {
  const int64_t entries = set.count * (dims + 1);
  device.ForEach(batch * entries, [=] PARTCRF_STEP(int64_t entry) {
    set.corners[entry] =
        tables.slot_vertices[entry / entries * tables.slots() + set.corners[entry]];
  });
}

// Adds the two neighbours, one step away, of each item's first `counts` vertices.
template <typename Device>
void Extend(Device& device, int64_t batch, const Tables tables, const int32_t* counts, Key step) {
  device.ForEach(batch * tables.room(), [=] PARTCRF_STEP(int64_t index) {
    const int64_t item = index / tables.room();
    if (index % tables.room() >= counts[item]) return;
    tables.Insert(item, tables.vertex_keys[index] - step);
    tables.Insert(item, tables.vertex_keys[index] + step);
  });
}

template <typename Device>
void Link(Device& device, const Geometry geometry, int64_t batch, const Tables tables,
          const int32_t* offsets, int32_t* neighbours) {
  device.ForEach(batch * tables.room(), [=] PARTCRF_STEP(int64_t index) {
    const int64_t item = index / tables.room(), vertex = index % tables.room();
    const int64_t vertices = tables.counts[item];
    if (vertex >= vertices) return;
    int32_t* links = neighbours + (int64_t{offsets[item]} * (geometry.dims + 1) + vertex) * 2;
    for (int axis = 0; axis <= geometry.dims; ++axis, links += vertices * 2) {
      links[0] = tables.Find(item, tables.vertex_keys[index] - geometry.steps[axis]);
      links[1] = tables.Find(item, tables.vertex_keys[index] + geometry.steps[axis]);
    }
  });
}

// Returns false, having allocated no output, if tables of 2^bits slots are too small.
template <typename Device>
bool TryToBuild(Device& device, const BuildTask& task, int bits) {
  using Ints = Buffer<Device, int32_t>;
  const Geometry geometry(task.dims);
  const int64_t batch = task.batch, slots = batch << bits;
  const auto slot_keys = Buffer<Device, Key>::Filled(device, slots, 0xff);
  const Buffer<Device, Key> vertex_keys(device, slots / 2);
  const Ints slot_vertices(device, slots), counts = Ints::Filled(device, batch, 0);
  const Ints overflowed = Ints::Filled(device, 1, 0), refused = Ints::Filled(device, 1, 0);
  const Tables tables = {bits,          slot_keys.data(), slot_vertices.data(), vertex_keys.data(),
                         counts.data(), overflowed.data()};

  for (const PointSet& set : task.sets) {
    InsertPoints(device, geometry, batch, set, tables, refused.data());
  }
  Require(!refused.Download()[0], kBadFeatures);
  const Ints touched(device, counts.Download());
  geometry.Complete([&](int axis, bool from_points) {
    const Ints so_far = from_points ? touched : Ints(device, counts.Download());
    Extend(device, batch, tables, so_far.data(), geometry.steps[axis]);
  });
  if (overflowed.Download()[0]) return false;

  for (const PointSet& set : task.sets) NumberCorners(device, task.dims, batch, set, tables);
  int32_t* neighbours = task.LayOut(counts.Download());
  const Ints offsets(device, std::vector<int32_t>(task.offsets, task.offsets + batch + 1));
  Link(device, geometry, batch, tables, offsets.data(), neighbours);
  return true;
}

// The vertices are usually far fewer than the points' corners, so tables start small and grow.
template <typename Device>
void BuildOn(Device& device, const BuildTask& task) {
  constexpr int kMaxBits = 31;
  int bits = 8;
  while ((int64_t{1} << bits) < task.sets[0].count) ++bits;
  for (; !TryToBuild(device, task, bits); bits = std::min(bits + 2, kMaxBits)) {
    Require(bits < kMaxBits, kTooManyVertices);
  }
}

}  // namespace partcrf::cuda
