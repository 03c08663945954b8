"""The example clients, against a real server where there is one and against stand-ins."""

import base64
import http.server
import json
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tests.helpers import ROOT, python


@pytest.fixture
def check(estimator, pictures):
    def ask(client, port):
        script = ROOT / "examples" / "serving" / f"{client}_client.py"
        lines = python(script, f"127.0.0.1:{port}", *pictures).splitlines()
        keypoints = [json.loads(line)["keypoints"] for line in lines]
        np.testing.assert_allclose(keypoints, estimator.predict(pictures).keypoints, atol=0.01)

    return ask


def test_stand_ins_that_follow_servings_api(version, check):
    loaded = tf.saved_model.load(version)

    def answer(contents):
        outputs = loaded.signatures["serving_default"](image_bytes=tf.constant(contents))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    class Rest(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/models/pose:predict"
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
            outputs = answer([base64.b64decode(row["image_bytes"]["b64"]) for row in rows])
            poses = [{k: x[row].tolist() for k, x in outputs.items()} for row in range(len(rows))]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": poses}).encode())

    class Grpc(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            assert request.model_spec.name == "pose"
            outputs = answer(tf.make_ndarray(request.inputs["image_bytes"]))
            tensors = {name: tf.make_tensor_proto(x) for name, x in outputs.items()}
            return predict_pb2.PredictResponse(outputs=tensors)

    with http.server.HTTPServer(("127.0.0.1", 0), Rest) as rest:
        threading.Thread(target=rest.handle_request, daemon=True).start()
        check("rest", rest.server_port)
    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Grpc(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    check("grpc", port)
    server.stop(None)


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="no tensorflow_model_server is on the PATH"
)
def test_tensorflow_serving(version, check):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        grpc_port, rest_port = a.getsockname()[1], b.getsockname()[1]
    options = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--model_name=pose"]
    command = ["tensorflow_model_server", *options, f"--model_base_path={version.parent}"]
    with subprocess.Popen(command) as server:
        try:
            # The server listens only once its model is loaded and warm.
            with grpc.insecure_channel(f"127.0.0.1:{grpc_port}") as channel:
                grpc.channel_ready_future(channel).result(120)
            check("grpc", grpc_port)
            check("rest", rest_port)
        finally:
            server.kill()
