// Splats, blurs, slices and differentiates a whole batch at once, a thread for each element.
#pragma once

#include <utility>

#include "custom_ops/cuda/primitives.h"

namespace partcrf::cuda {

struct Item {
  int64_t first_vertex, vertices, source, target;
  float gain;
};

template <typename Device>
Buffer<Device, Item> UploadItems(Device& device, const FilterTask& task) {
  const int32_t* offsets = task.lattice.offsets;
  std::vector<Item> items;
  for (int64_t item = 0; item < task.lattice.batch; ++item) {
    items.push_back({offsets[item], offsets[item + 1] - offsets[item], task.routing.source(item),
                     task.routing.target(item), task.routing.gain(item)});
  }
  return {device, items};
}

// The last item that starts at or before a vertex of the batch.
PARTCRF_SHARED const Item& ItemOf(const Item* items, int64_t batch, int64_t vertex) {
  while (batch > 1) {
    const int64_t half = batch / 2;
    if (items[half].first_vertex <= vertex) items += half;
    batch -= half;
  }
  return *items;
}

template <typename Device>
void CheckIndices(Device& device, const Lattice& lattice, const Item* items) {
  const auto flag = Buffer<Device, int32_t>::Filled(device, 1, 0);
  int32_t* corrupt = flag.data();
  const int64_t batch = lattice.batch, links = (lattice.dims + 1) * 2;
  for (const Simplices& side : {lattice.sources, lattice.queries}) {
    const int64_t entries = side.count * (lattice.dims + 1);
    const int32_t* corners = side.corners;
    device.ForEach(batch * entries, [=] PARTCRF_STEP(int64_t entry) {
      if (static_cast<uint32_t>(corners[entry]) >= items[entry / entries].vertices) Raise(corrupt);
    });
  }
  const int32_t* neighbours = lattice.neighbours;
  device.ForEach(lattice.offsets[batch] * links, [=] PARTCRF_STEP(int64_t link) {
    const int64_t vertices = ItemOf(items, batch, link / links).vertices;
    if (static_cast<uint32_t>(neighbours[link]) > vertices) Raise(corrupt);
  });
  Require(!flag.Download()[0], kCorruptLattice);
}

// Returns [vertices of the batch, C].
template <typename Device>
Buffer<Device, float> SplatAndBlur(Device& device, const FilterTask& task, const Item* items) {
  const Lattice lattice = task.lattice;
  CheckIndices(device, lattice, items);
  const int64_t channels = task.channels, size = lattice.offsets[lattice.batch] * channels;
  const int corners = lattice.dims + 1;
  const Buffer<Device, float> buffers[] = {Buffer<Device, float>::Filled(device, size, 0),
                                           Buffer<Device, float>(device, size)};
  float *from = buffers[0].data(), *to = buffers[1].data();

  const Simplices sources = lattice.sources;
  const float* values = task.values;
  const int64_t row_size = sources.count * channels;
  device.ForEach(lattice.batch * row_size, [=] PARTCRF_STEP(int64_t index) {
    const Item& item = items[index / row_size];
    const float value = values[item.source * row_size + index % row_size];
    const int64_t first = index / channels * corners;
    for (int64_t entry = first; entry < first + corners; ++entry) {
      AtomicAdd(from + (item.first_vertex + sources.corners[entry]) * channels + index % channels,
                value * sources.barycentric[entry]);
    }
  });

  for (int pass = 0; pass < corners; ++pass, std::swap(from, to)) {
    const int axis = lattice.reversed ? lattice.dims - pass : pass;
    device.ForEach(size, [=] PARTCRF_STEP(int64_t index) {
      const Item& item = ItemOf(items, lattice.batch, index / channels);
      const int64_t vertex = index / channels - item.first_vertex;
      const int32_t* links =
          lattice.neighbours + (item.first_vertex * corners + axis * item.vertices + vertex) * 2;
      const float* column = from + item.first_vertex * channels + index % channels;
      to[index] =
          Blurred(links[0] < item.vertices ? column[links[0] * channels] : 0.0f, from[index],
                  links[1] < item.vertices ? column[links[1] * channels] : 0.0f);
    });
  }
  return buffers[corners % 2];
}

template <typename Device>
void FilterOn(Device& device, const FilterTask& task, float* output) {
  const Simplices queries = task.lattice.queries;
  const int64_t channels = task.channels, row_size = queries.count * channels;
  if (row_size == 0) return;
  const auto uploaded = UploadItems(device, task);
  const Item* items = uploaded.data();
  const auto buffer = SplatAndBlur(device, task, items);
  const float* blurred = buffer.data();
  const int corners = task.lattice.dims + 1;
  const float gain = Geometry(task.lattice.dims).gain;
  device.Fill(output, 0, task.routing.num_targets * row_size * sizeof(float));
  device.ForEach(task.lattice.batch * row_size, [=] PARTCRF_STEP(int64_t index) {
    const Item& item = items[index / row_size];
    const float* column = blurred + item.first_vertex * channels + index % channels;
    const int64_t first = index / channels * corners;
    float sum = 0;
    for (int64_t entry = first; entry < first + corners; ++entry) {
      sum += column[queries.corners[entry] * channels] * queries.barycentric[entry];
    }
    AtomicAdd(output + item.target * row_size + index % row_size, sum * (gain * item.gain));
  });
}

template <typename Device>
void DifferentiateOn(Device& device, const FilterTask& task, const FilterGradient gradient) {
  const Simplices queries = task.lattice.queries;
  const int64_t batch = task.lattice.batch, channels = task.channels;
  const int corners = task.lattice.dims + 1;
  const auto uploaded = UploadItems(device, task);
  const Item* items = uploaded.data();
  const auto buffer = SplatAndBlur(device, task, items);
  const float* blurred = buffer.data();
  const float gain = Geometry(task.lattice.dims).gain;
  const Buffer<Device, float> shares(device, batch * queries.count);
  float* share_of_gain = shares.data();
  device.ForEach(batch * queries.count, [=] PARTCRF_STEP(int64_t point) {
    const Item& item = items[point / queries.count];
    const float* cotangent =
        gradient.cotangents + (item.target * queries.count + point % queries.count) * channels;
    float sliced = 0;
    for (int64_t entry = point * corners; entry < (point + 1) * corners; ++entry) {
      const float* row = blurred + (item.first_vertex + queries.corners[entry]) * channels;
      float dot = 0;
      for (int64_t channel = 0; channel < channels; ++channel)
        dot += cotangent[channel] * row[channel];
      if (gradient.barycentric) gradient.barycentric[entry] = dot * (gain * item.gain);
      sliced += dot * queries.barycentric[entry];
    }
    share_of_gain[point] = sliced * gain;
  });

  // A few threads sum each item, so that its one address is not contended by every point.
  const int64_t lanes = 256;
  device.Fill(gradient.gains, 0, batch * sizeof(float));
  device.ForEach(batch * lanes, [=] PARTCRF_STEP(int64_t index) {
    float sum = 0;
    for (int64_t point = index % lanes; point < queries.count; point += lanes) {
      sum += share_of_gain[index / lanes * queries.count + point];
    }
    AtomicAdd(gradient.gains + index / lanes, sum);
  });
}

template <typename Device>
void DifferentiateFeaturesOn(Device& device, const FeatureGradientTask task) {
  const Geometry geometry(task.dims);
  device.ForEach(task.count,
                 [=] PARTCRF_STEP(int64_t point) { FeatureGradient(geometry, task, point); });
}

}  // namespace partcrf::cuda
