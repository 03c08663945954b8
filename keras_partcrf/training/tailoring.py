"""The settings that a run takes from its labels, so that users need not give them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from keras_partcrf import models
from keras_partcrf.data import PoseSet
from keras_partcrf.data.checks import require_pictures
from keras_partcrf.data.readers.joint_names import PERSON_JOINTS
from keras_partcrf.geometry import CROP_MARGIN
from keras_partcrf.io.images import image_size

_TAILORED = ("base", "fast", "resnet")
_MOST_MEASURED = 200
_ALIGNED = 0.9  # The length of the mean of unit headings.
_ENOUGH_TO_TELL = 25  # Images.
_FILLS_THE_FRAME = 0.75
_LEAST_VIEWED_SIDE = 30  # Pixels of the finder's view, about two patches.
_LARGEST_VIEW = 672
_SMALL_CROP = 168


def tailored(
    preset: str | models.Preset, poses: PoseSet, changed: Collection[str] = ()
) -> models.Preset:
    """A preset with the rotation, the crop and the finder's view that suit these subjects.

    The papers' presets, and one given as a `Preset`, stay as they are. So does any for people.
    `changed` names the fields that the user sets.
    """
    recipe = models.preset(preset)
    named = isinstance(preset, str) and preset.lower() in _TAILORED
    if not named or not len(poses) or PERSON_JOINTS.issuperset(poses.skeleton.joints):
        return recipe
    rows = poses.take(slice(None, None, -(-len(poses) // _MOST_MEASURED)))
    require_pictures(rows)
    frames = np.array([max(image_size(path)) for path in rows.paths])
    sides = rows.boxes[:, 2:].max(axis=1)
    # A larger crop would only magnify, at twice the cost. Another trunk has other strides.
    if CROP_MARGIN * np.median(sides) <= _SMALL_CROP < recipe.crop_size and "trunk" not in changed:
        recipe = replace(recipe, crop_size=_SMALL_CROP, coarse_until=0.0)
    share = float(np.median(sides / frames))
    fills = share > _FILLS_THE_FRAME
    # A few frames can show small animals facing one way by chance.
    upright = _alignment(rows) > _ALIGNED and (fills or len(set(rows.paths)) >= _ENOUGH_TO_TELL)
    ranges = replace(recipe.augmentation, cut=0.0)
    if not upright:
        ranges = replace(ranges, rotation=180.0)
    elif fills:
        ranges = replace(ranges, rotation=10.0, scale=(0.9, 1.1), stray=0.0)
    view_size = np.clip(_LEAST_VIEWED_SIDE / share, recipe.view_size * 2 / 3, _LARGEST_VIEW)
    return replace(recipe, augmentation=ranges, view_size=round(view_size))


def _alignment(poses: PoseSet) -> float:
    """From 0 to 1, how alike the subjects' headings are, by the joint farthest from the middle."""
    points = np.ma.masked_invalid(poses.keypoints)
    offsets = points - points.mean(axis=1, keepdims=True)
    lengths = np.ma.sqrt((offsets**2).sum(axis=-1))
    joint = lengths.filled(0).mean(axis=0).argmax()
    headings = offsets[:, joint] / lengths[:, joint, None]
    return float(np.linalg.norm(headings.mean(axis=0).filled(0)))
