import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np

from keras_partcrf import models
from tests.helpers import TINY, python

WORKER = """
import json, sys
from keras_partcrf import data, training
from keras_partcrf.training import checkpoint, hardware, phases
import numpy as np

hardware.default_strategy()
folder, out, notes, settings = sys.argv[1:]
seen = {"shards": []}
stream, save = phases.stream, checkpoint.save

def noting_stream(poses, model, size, *rest):
    seen["shards"].append([size, *rest[3]])
    return stream(poses, model, size, *rest)

def noting_save(model, *rest):
    seen.setdefault("weights", []).append([float(x.sum()) for x in model.get_weights()])
    save(model, *rest)

phases.stream, checkpoint.save = noting_stream, noting_save
training.train(data.load(folder)[:12], out, epochs=1.5, crf_start=0.5, **json.loads(settings))
open(notes, "w").write(json.dumps(seen))
"""


def test_two_workers_on_loopback_read_their_own_shards_and_agree(figures, tmp_path):
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in ports]}
    with ExitStack() as stack:
        workers = []
        for index in range(2):
            config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
            settings = json.dumps(TINY | {"stages": ["JR"]})
            words = figures, tmp_path / "run", tmp_path / f"{index}.json", settings
            environment = os.environ | {"TF_CONFIG": json.dumps(config)}
            workers.append(
                subprocess.Popen([sys.executable, "-c", WORKER, *words], env=environment)
            )
            stack.callback(workers[-1].kill)
        assert [worker.wait(300) for worker in workers] == [0, 0]

    first, second = (json.loads((tmp_path / f"{index}.json").read_text()) for index in range(2))
    assert (first["shards"], second["shards"]) == ([[2, 0, 2]] * 2, [[2, 1, 2]] * 2)
    assert first["weights"] == second["weights"] and first["weights"][0] != first["weights"][1]
    saved = models.load(tmp_path / "run")
    np.testing.assert_array_equal(
        [float(x.sum()) for x in saved.get_weights()], first["weights"][-1]
    )
    assert models.crf_of(saved).influence().any()


TWO_DEVICES = """
import json, sys
import tensorflow as tf

halves = 2 * [tf.config.LogicalDeviceConfiguration()]
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
from keras_partcrf import data, training

strategy = training.MultiDeviceStrategy(["CPU:0", "CPU:1"])
poses, settings = data.load(sys.argv[1])[:12], json.loads(sys.argv[3])
training.train(poses, sys.argv[2], epochs=0.5, crf_start=0, strategy=strategy, **settings)
"""


def test_two_devices_of_one_machine(figures, tmp_path):
    python("-c", TWO_DEVICES, figures, tmp_path, json.dumps(TINY | {"stages": ["JR"]}))
    assert models.crf_of(models.load(tmp_path)).influence().any()
