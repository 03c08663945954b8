// Linking the library must be enough to register its kernels, as it is all that a server does.
#include <cstdio>

#include "custom_ops/tensorflow/ops.h"
#include "tensorflow/c/c_api.h"

int main() {
  int missing = 0;
  TF_Status* status = TF_NewStatus();
  for (const auto& op : partcrf::binding::Ops()) {
    TF_Buffer* kernels = TF_GetRegisteredKernelsForOp(op.name, status);
    if (TF_GetCode(status) != TF_OK || kernels->length == 0) {
      std::fprintf(stderr, "%s has no kernel\n", op.name);
      ++missing;
    }
    TF_DeleteBuffer(kernels);
  }
  TF_DeleteStatus(status);
  return missing;
}
