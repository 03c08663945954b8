// The inner loops of the CPU core, compiled once for each instruction set.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "custom_ops/cpu/vertex_table.h"

namespace partcrf::cpu {

struct Range {
  int64_t begin, end;
};

// One item's values on the vertices: V rows and a row of zeros, each padded to whole vectors.
struct VertexValues {
  float* data;
  int64_t channels, stride;
  int dims;
  uint32_t vertices;
};

struct Kernels {
  const char* name;
  // Finds the simplices of a range of one item's points, and adds their corners to the table.
  void (*locate)(const Geometry&, const PointSet&, Range points, VertexTable&);
  // The smallest range that holds all the indices, read as unsigned.
  Range (*span)(const int32_t* indices, int64_t count);
  // Adds a range of points to those of their corners that are in `owned`, or to all if it is null.
  void (*splat)(const Simplices&, const float* values, Range points, const Range* owned,
                const VertexValues&);
  void (*blur)(const int32_t* neighbours, Range vertices, const VertexValues& from, float* to);
  void (*slice)(const Simplices&, const VertexValues&, Range points, float gain, bool accumulate,
                float* output);
  // Writes gain * <cotangent, corner's row> for each corner unless `dots` is null, and returns the
  // inner product of the cotangents and the slice.
  double (*dot)(const Simplices&, const VertexValues&, Range points, float gain,
                const float* cotangents, float* dots);
};

extern const Kernels kBaselineKernels;  // SSE2 on x86-64, NEON on Arm.
#ifdef __x86_64__
extern const Kernels kAvx2Kernels, kAvx512Kernels;
#endif

// The kernels that this processor can run, the fastest last.
const std::vector<const Kernels*>& SupportedKernels();

}  // namespace partcrf::cpu
