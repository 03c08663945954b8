import dataclasses

import numpy as np
import pytest
from PIL import Image

from keras_partcrf import InputError, Skeleton, data
from keras_partcrf.data.augmentation import NO_AUGMENTATION
from keras_partcrf.geometry import rescale
from keras_partcrf.layers import decode_heatmaps
from keras_partcrf.pipeline.batches import stream
from keras_partcrf.spec import MapSet, PoseSpec
from tests.helpers import DOTS, dots

SPEC = PoseSpec(DOTS, 64, 32, (MapSet("everyone", everyone=True), MapSet("one")))
GEOMETRY = data.Augmentation((0.6, 1.2), 180, 0.05, True, 0, 0, 0, 0)
POINTS = np.float32([[41.3, 30.6], [57.8, 44.1], [36.2, 52.5]])


def dot_set(folder, rows=16, zoom=1, skeleton=DOTS, ending="png"):
    path = str(folder / f"dots.{ending}")
    Image.fromarray(dots(POINTS * zoom, 100 * zoom, 80 * zoom, 3.5 * zoom)).save(
        path, quality=100, subsampling=0
    )
    boxes = np.tile(np.float32([20, 15, 54, 54]) * zoom, (rows, 1))
    keypoints = np.tile(POINTS * zoom, (rows, 1, 1))
    return data.PoseSet(skeleton, np.array([path] * rows, object), keypoints, boxes)


def first(dataset, count=1):
    return list(dataset.take(count).as_numpy_iterator())


def centroids(crops):
    cells = np.dstack(np.meshgrid(*2 * [range(crops.shape[1])]))
    return np.einsum("byxc,yxk->bck", crops / crops.sum(axis=(1, 2), keepdims=True), cells)


@pytest.mark.parametrize("zoom, ending", [(1, "png"), (9, "png"), (9, "jpg")])
def test_pixels_labels_and_targets_agree_under_any_crop_and_mirror(tmp_path, zoom, ending):
    poses = dot_set(tmp_path, zoom=zoom, ending=ending)
    ((crops, targets),) = first(data.batches(poses, SPEC, 16, GEOMETRY))
    # JPEG's colour space leaks a level or two of each dot into the other channels.
    seen, labels = centroids(np.maximum(crops, 4) - 4), targets["keypoints"]
    mirrored = np.linalg.det(seen[:, 1:] - seen[:, :1]) < 0
    assert 2 < mirrored.sum() < 14
    seen[mirrored] = seen[mirrored][:, [0, 2, 1]]
    np.testing.assert_allclose(seen, labels, atol=0.1)
    decoded = rescale(np.asarray(decode_heatmaps(targets["one"])[0]), 2)
    np.testing.assert_allclose(decoded[:, :3], labels, atol=0.1)
    limb = rescale(centroids(targets["one"][..., 3:]), 2)[:, 0]
    np.testing.assert_allclose(limb, labels[:, :2].mean(axis=1), atol=0.1)


@pytest.mark.parametrize("zoom, ending", [(1, "png"), (20, "jpg")])
def test_a_cut_ends_the_picture_among_the_joints_and_frames_those_above(tmp_path, zoom, ending):
    poses = dot_set(tmp_path, zoom=zoom, ending=ending)
    Image.new("RGB", (100 * zoom, 80 * zoom), "white").save(poses.paths[0])
    always_cut = dataclasses.replace(NO_AUGMENTATION, cut=1.0)
    ((crops, targets),) = first(data.batches(poses, SPEC, 16, always_cut))
    ends, y = (crops[:, :, 32, 0] > 127).sum(axis=1), targets["keypoints"][..., 1]
    cut = ends < 64
    assert cut.sum() > 8 and len(set(ends)) > 1
    assert (y[cut, 0] > 0).all() and (y[cut, 0] < ends[cut]).all()
    assert (y[cut, 2] > ends[cut]).all()
    # The plain crop shows these joints 21 pixels apart.
    assert (y[cut, 2] - y[cut, 0] > 42).all()


def test_a_skeleton_without_symmetries_is_never_mirrored(tmp_path):
    skeleton = Skeleton(DOTS.joints)
    poses, spec = dot_set(tmp_path, skeleton=skeleton), PoseSpec(skeleton, 64, 32)
    seen = centroids(first(data.batches(poses, spec, 16, GEOMETRY))[0][0])
    assert (np.linalg.det(seen[:, 1:] - seen[:, :1]) > 0).all()


def test_the_seed_sets_every_pass_and_no_python_runs(figures):
    poses = data.load(figures)[:8]
    spec = PoseSpec(poses.skeleton, 32, 8)

    def two_passes(seed):
        dataset = data.batches(poses, spec, 8, seed=seed)
        assert b"PyFunc" not in dataset._as_serialized_graph().numpy()
        return np.array([crops for _ in range(2) for crops, _ in dataset])

    passes = two_passes(1)
    assert (passes == two_passes(1)).all()
    assert (passes != two_passes(2)).any() and (passes[0] != passes[1]).any()


def test_other_people_show_in_everyones_maps_alone(tmp_path):
    poses = dot_set(tmp_path, rows=2)
    poses.keypoints[1] += 12
    targets = first(data.batches(poses, SPEC, augment=False))[0][1]
    np.testing.assert_allclose(targets["everyone"][0], targets["one"].max(axis=0), atol=1e-6)
    assert (targets["everyone"][0] - targets["one"][0]).max() > 0.8


def test_the_silhouette_is_the_strongest_labelled_part_in_each_cell(tmp_path):
    poses = dot_set(tmp_path, rows=1)
    poses.keypoints[0, 2] = np.nan
    spec = PoseSpec(DOTS, 64, 32, (MapSet("glance", "S"), MapSet("parts")))
    targets = first(data.batches(poses, spec, augment=False))[0][1]
    expected = targets["parts"][..., [0, 1, 3]].max(axis=-1, keepdims=True)
    np.testing.assert_allclose(targets["glance"], expected, atol=1e-6)


def test_streams_resume_and_share_out_their_batches(tmp_path):
    poses = dot_set(tmp_path)

    def labels(count, **options):
        batches = first(stream(poses, SPEC, 2, GEOMETRY, **options), count)
        return np.array([targets["keypoints"] for _, targets in batches])

    whole = labels(6)
    assert len(np.unique(whole, axis=0)) == 6
    assert (labels(2, first_step=1, shard=(1, 2)) == whole[3::2]).all()


def test_a_small_set_is_repeated_by_the_root_of_how_much_smaller_it_is(tmp_path):
    poses = data.merge([dot_set(tmp_path, 2), dot_set(tmp_path, 18)])
    poses.keypoints[:2, 0] = np.nan
    ((_, targets),) = first(stream(poses, SPEC, 24, GEOMETRY))
    assert np.isnan(targets["keypoints"][:, 0, 0]).sum() == 6


def test_labels_of_another_skeleton_are_refused(tmp_path):
    with pytest.raises(InputError, match="share no joint"):
        data.batches(dot_set(tmp_path), PoseSpec(Skeleton.lsp(), 64, 32))
