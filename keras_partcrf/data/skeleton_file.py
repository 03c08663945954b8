"""A user's own skeleton: a `Skeleton`, a built-in's name, or a small JSON or YAML file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_partcrf.data.readers.files import numbers, read_json, read_yaml, reading
from keras_partcrf.data.readers.joint_names import BUILT_IN, find_joints, infer_skeleton
from keras_partcrf.data.readers.labels import as_key
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

SkeletonSource = Skeleton | str | os.PathLike[str]
_KEYS = ("joints", "limbs", "symmetries")


def read_skeleton(source: SkeletonSource, labelled: Skeleton | None = None) -> Skeleton:
    """The skeleton that `source` gives. What a file leaves out comes from `labelled`."""
    if isinstance(source, Skeleton):
        return source
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return BUILT_IN[source.lower()]
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path} is no skeleton file, and none of {', '.join(BUILT_IN)}")
    content = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    with reading(path):
        if not isinstance(content, dict) or not content:
            raise InputError(f"a skeleton file has one or more of the keys {', '.join(_KEYS)}")
        given = {str(key).strip().lower(): value or [] for key, value in content.items()}
        for key, value in given.items():
            if key not in _KEYS:
                raise InputError(f"`{key}` is none of the keys {', '.join(_KEYS)}")
            if not isinstance(value, list):
                raise InputError(f"`{key}` must be a list. Received: {value!r}")
            given[key] = [_with_names_as_text(entry) for entry in value]
        joints = given["joints"] if "joints" in given or labelled is None else labelled.joints
        return Skeleton(**_defaults(Skeleton(joints).joints, labelled).get_config() | given)


def _with_names_as_text(entry: Any) -> Any:
    """A joint, a pair of joints, or a limb with its width ratio."""
    if not isinstance(entry, list):
        return as_key(entry) if isinstance(entry, int | float) else entry
    return [*map(as_key, entry[:2]), *numbers(entry[2:], (len(entry[2:]),), "width").tolist()]


def _defaults(joints: Sequence[str], labelled: Skeleton | None) -> Skeleton:
    """These joints, with the limbs and symmetries that the labels or else the names give them."""
    known = labelled or infer_skeleton(joints)
    found = find_joints(known.joints, joints)
    if len(known.joints) == len(joints) and all(index is None for index in found):
        # The labels only number their joints, and these are the names in order.
        found = list(range(len(joints)))
        if not known.limbs and not known.symmetries:
            return _defaults(joints, None)
    names = {old: joints[at] for old, at in zip(known.joints, found, strict=True) if at is not None}
    return renamed(known, names, joints)


def renamed(skeleton: Skeleton, names: dict[str, str], joints: Sequence[str]) -> Skeleton:
    """`joints`, with those of a skeleton's limbs and symmetries that `names` translates."""
    limbs = [
        (names[limb.start], names[limb.end], limb.width_ratio)
        for limb in skeleton.limbs
        if limb.start in names and limb.end in names
    ]
    pairs = [[names[x] for x in pair if x in names] for pair in skeleton.symmetries]
    # In a mirror, a joint that has lost its twin would be labelled on the wrong side.
    widowed = any(len(pair) == 1 for pair in pairs)
    return Skeleton(joints, limbs, [] if widowed else filter(None, pairs))
