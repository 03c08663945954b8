import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_partcrf import PoseEstimator
from keras_partcrf.export import export_saved_model, saved_model
from keras_partcrf.ops.library import CPU_LIBRARY
from tests.estimator.test_predict import BOX, PICTURE, POINTS
from tests.export.conftest import model_with_crf
from tests.helpers import python, run
from tests.io.image_files import claiming_size

WITHOUT_THE_PACKAGE = """
import sys
sys.modules["keras_partcrf"] = None
import tensorflow as tf

serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
contents = tf.constant([open(path, "rb").read() for path in sys.argv[2:]])
print(serve(image_bytes=contents)["keypoints"].numpy().tolist())
"""


@pytest.fixture(scope="module")
def served(version):
    loaded = tf.saved_model.load(version)
    yield loaded.signatures


def meta_graph(version):
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def test_a_stock_process_the_command_and_the_estimator_agree(
    estimator, version, pictures, partcrf, tmp_path
):
    expected = estimator.predict(pictures).keypoints
    np.testing.assert_allclose(expected[0], POINTS, atol=3)
    stock = json.loads(python("-c", WITHOUT_THE_PACKAGE, version, *pictures))
    np.testing.assert_allclose(stock, expected, atol=0.01)
    estimator.model.save(tmp_path / "m.keras")
    partcrf("predict", *pictures, "--model", tmp_path / "m.keras", "--out", tmp_path)
    records = json.loads((tmp_path / "keypoints.json").read_text())
    written = np.reshape([record["keypoints"] for record in records], (2, 3, 3))
    np.testing.assert_allclose(written[..., :2], expected, atol=0.01)


def test_the_graph_has_no_python_xla_or_custom_op(version):
    graph = meta_graph(version)
    names = {node.op for f in graph.graph_def.library.function for node in f.node_def}
    assert "DecodeImage" in names
    assert not [name for name in names if "Py" in name or "Partcrf" in name or "Xla" in name]
    assert b"_XlaMustCompile" not in graph.SerializeToString()


def test_the_signatures_with_boxes(estimator, served, pictures):
    expected, boxes = estimator.predict(PICTURE, BOX), tf.constant([BOX], tf.float32)
    for name in "pixels", "heatmaps":
        outputs = served[name](images=tf.constant(PICTURE[None]), boxes=boxes)
        np.testing.assert_allclose(outputs["keypoints"], expected.keypoints, atol=1e-3)
        np.testing.assert_allclose(outputs["scores"], expected.scores, atol=1e-5)
    np.testing.assert_allclose(np.max(outputs["heatmaps"], axis=(1, 2)), expected.scores, 1e-5)
    outputs = served["boxes"](image_bytes=tf.constant([pictures[0].read_bytes()]), boxes=boxes)
    np.testing.assert_allclose(
        outputs["keypoints"], estimator.predict(pictures[0], BOX).keypoints, atol=1e-3
    )
    empty = served["serving_default"](image_bytes=tf.constant([], tf.string))
    assert empty["keypoints"].shape == (0, 3, 2)


def test_bad_requests_get_a_clear_error(served, pictures, tmp_path):
    for content, message in [
        (claiming_size("PNG", 20_000), "100 megapixels"),
        (b"no picture", "not a whole JPEG"),
        (b"", "not a whole JPEG"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            served["serving_default"](image_bytes=tf.constant([content]))
    for boxes, message in [([[0, 0, np.nan, 9]], "size above 0"), ([BOX, BOX], "one box for each")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            served["pixels"](images=tf.constant(PICTURE[None]), boxes=tf.constant(boxes, "float32"))


def test_eight_threads_get_the_answers_of_one(served, pictures):
    def ask(path):
        return served["serving_default"](image_bytes=tf.constant([path.read_bytes()]))["keypoints"]

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(ask, pictures * 8)), [*map(ask, pictures)] * 8)


def test_the_warm_up_requests_parse_with_servings_own_classes_and_run(version, served):
    records = tf.data.TFRecordDataset(version / "assets.extra" / "tf_serving_warmup_requests")
    requests = [PredictionLog.FromString(x.numpy()).predict_log.request for x in records]
    assert sorted(request.model_spec.signature_name for request in requests) == sorted(served)
    for request in requests:
        inputs = {name: tf.constant(tf.make_ndarray(x)) for name, x in request.inputs.items()}
        name = request.model_spec.signature_name
        assert served[name](**inputs)["scores"].shape == (
            (1, 20, 3) if name == "detect" else (1, 3)
        )


def test_a_version_appears_whole_or_not_at_all(estimator, tmp_path, monkeypatch):
    (tmp_path / "7").mkdir()

    def full(path):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(saved_model, "write_warmup", full)
    with pytest.raises(OSError, match="8: No space left"):
        export_saved_model(estimator, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["7"]


def test_from_c_with_stock_ops_and_with_the_op_linked_in(
    estimator, version, pictures, partcrf, tmp_path
):
    wheel = Path(tf.__file__).parent
    stock = [f"-L{wheel}", f"-Wl,-rpath,{wheel}", "-l:libtensorflow_cc.so.2"]
    stock += ["-l:libtensorflow_framework.so.2", "-Wl,--allow-shlib-undefined"]
    source = Path(__file__).with_name("run_saved_model.cc")
    run("g++", "-std=c++17", f"-I{wheel}/include", "-c", source, "-o", tmp_path / "main.o")
    run("g++", tmp_path / "main.o", *stock, "-o", tmp_path / "stock")
    run(
        "g++", tmp_path / "main.o", *stock, "-Wl,--no-as-needed", CPU_LIBRARY, "-o", tmp_path / "op"
    )

    def serve(program, version, **options):
        signature = meta_graph(version).signature_def["serving_default"]
        source = signature.inputs["image_bytes"].name.split(":")[0]
        sink = signature.outputs["keypoints"].name.split(":")
        with pictures[0].open("rb") as picture:
            return run(tmp_path / program, version, source, *sink, stdin=picture, **options)

    def check(done, estimator):
        expected = estimator.predict(pictures[0]).keypoints.ravel()
        np.testing.assert_allclose(np.float32(done.stdout.split()), expected, atol=0.01)

    check(serve("stock", version), estimator)
    lattice = model_with_crf("lattice")
    lattice.save(tmp_path / "m.keras")
    printed = partcrf("export", "--model", tmp_path / "m.keras", "--out", tmp_path)
    assert "the server needs the op" in printed.err
    assert "Partcrf" in serve("stock", tmp_path / "1", status=1).stderr
    check(serve("op", tmp_path / "1"), PoseEstimator(lattice))
