"""Asks TensorFlow Serving for poses over gRPC: `python grpc_client.py HOST:8500 PICTURE...`.

It needs `pip install tensorflow-serving-api`.
"""

import json
import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, *pictures = sys.argv[1:]
request = predict_pb2.PredictRequest(model_spec={"name": "pose"})
contents = [Path(picture).read_bytes() for picture in pictures]
request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(contents))
with grpc.insecure_channel(address) as channel:
    response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, 60)
outputs = {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
for row in range(len(pictures)):
    print(json.dumps({name: values[row].tolist() for name, values in outputs.items()}))
