import numpy as np
import pytest
import tensorflow as tf

from keras_partcrf import InputError, Skeleton, data, models
from keras_partcrf.spec import PoseSpec

# The number of maps in each output with a loss: LSP has 14 joints and 11 rigid parts.
TABLE_1 = {
    "A1": [14],
    "B1": [14],
    "B2": [14],
    "B3": [14] * 4,
    "C1": [14, 25, 26, 26],
    "C2": [14, 25, 26, 26],
    "D1": [25] * 4,
    "E1": [26] * 4,
    "F1": [25] * 5,
    "G1": [25] * 6,
    "F1+SM": [25] * 6,
}


@pytest.mark.parametrize("row", TABLE_1)
def test_each_row_of_table_1_has_its_maps_and_a_gradient_for_every_weight(row):
    model = models.build(row, Skeleton.lsp(), crop_size=16, width=4, stage_kernels=(3,))
    names = [output.name for output in PoseSpec.of(model).outputs]
    assert [model.output[name].shape[1:] for name in names] == [(4, 4, n) for n in TABLE_1[row]]
    with tf.GradientTape() as tape:
        # A slope has a gradient only where its input is negative, which one crop may not bring.
        maps = model(tf.random.stateless_uniform((16, 16, 16, 3), (0, 0), 0, 255))
        loss = sum(tf.reduce_sum(maps[name]) for name in names)
    assert all(np.any(x) for x in tape.gradient(loss, model.trainable_weights))
    assert any(layer.name == "stage1_join" for layer in model.layers) == (row not in ("A1", "B1"))
    if row == "F1":
        assert [model.loss[name].joint_weight for name in names] == [1, 2, 3, 12, 24]


def test_the_cpm_has_the_published_size():
    model = models.build("cpm", Skeleton.lsp())
    assert round(model.count_params() / 1e6, 1) == 31.2
    assert model.input_shape[1:] == (368, 368, 3)
    assert [model.output[name].shape[1:] for name in model.loss] == [(46, 46, 15)] * 6


def test_the_paper_preset_trains_through_the_op(figures):
    poses = data.load(figures)[:8]
    small = {"crop_size": 32, "width": 8, "stage_kernels": (3,), "learning_rate": 1e-3}
    model = models.build("paper", poses, **small)
    crf = models.crf_of(model)
    assert models.needs_op(model) and not crf.influence().any()
    batches = data.batches(poses, model, 4, augment=False).cache()
    history = model.fit(batches, epochs=25, shuffle=False, verbose=0).history
    assert history["crf_loss"][-1] < 0.8 * history["crf_loss"][0]
    assert "keypoints_box_pck" in history
    assert np.count_nonzero(crf.influence()) == crf.num_parts * (crf.num_parts - 1)

    crops, targets = next(iter(batches))
    with tf.GradientTape() as tape:
        loss = model.loss["crf"](targets["crf"], model(crops)["crf"])
    assert np.any(tape.gradient(loss, model.get_layer("trunk_conv1_1").kernel))


@pytest.mark.parametrize(
    "name, changes, message",
    [
        ("best", {}, "no preset 'best'"),
        ("A1", {"depth": 3}, "no 'depth'"),
        ("A1", {"stages": ("R",)}, "must predict joints"),
        ("A1", {"stages": ("JX",)}, "some of J, R and B"),
        ("A1", {"crop_size": 30}, "multiple of 4"),
        ("cpm", {"crf": "spectral"}, "takes no CRF"),
    ],
)
def test_mistakes_are_named(name, changes, message):
    with pytest.raises(InputError, match=message):
        models.build(name, Skeleton.lsp(), **changes)
