// Loads a SavedModel as TensorFlow Serving does, through the C API, and prints a picture's pose.
// Usage: run_saved_model FOLDER INPUT_NODE OUTPUT_NODE OUTPUT_INDEX < PICTURE
#include <iostream>
#include <iterator>
#include <string>

#include "tensorflow/c/c_api.h"

int main(int, char** argv) {
  TF_Status* status = TF_NewStatus();
  const auto check = [status] {
    if (TF_GetCode(status) == TF_OK) return;
    std::cerr << TF_Message(status) << '\n';
    std::exit(1);
  };
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), nullptr, argv[1], &tag,
                                                     1, graph, nullptr, status);
  check();

  const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
  const int64_t batch = 1;
  TF_Tensor* picture = TF_AllocateTensor(TF_STRING, &batch, 1, sizeof(TF_TString));
  auto* text = static_cast<TF_TString*>(TF_TensorData(picture));
  TF_StringInit(text);
  TF_StringCopy(text, bytes.data(), bytes.size());

  const TF_Output input{TF_GraphOperationByName(graph, argv[2]), 0};
  const TF_Output output{TF_GraphOperationByName(graph, argv[3]), std::stoi(argv[4])};
  TF_Tensor* pose = nullptr;
  TF_SessionRun(session, nullptr, &input, &picture, 1, &output, &pose, 1, nullptr, 0, nullptr,
                status);
  check();
  for (int64_t i = 0; i < TF_TensorElementCount(pose); ++i) {
    std::cout << static_cast<float*>(TF_TensorData(pose))[i] << ' ';
  }
}
