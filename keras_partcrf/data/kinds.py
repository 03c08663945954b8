"""Choosing among the kinds of subject that labels have, and keeping their joints apart."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_partcrf.data.readers.findings import report_each
from keras_partcrf.data.readers.joint_names import is_placeholder, plain_name
from keras_partcrf.data.readers.labels import Labels
from keras_partcrf.data.skeleton_file import renamed
from keras_partcrf.errors import InputError

_CHOOSE = "`--class NAME` (`class_name`) picks one"


def of_class(found: list[Labels], class_name: str | None, path: Path) -> list[Labels]:
    """The labels of one class, or else of all that have joints. The others become background."""
    posed = list(dict.fromkeys(x.kind for x in found if x.poses.labelled.any()))
    if not posed:
        raise InputError(f"{path}: no joint is labelled")
    named = [kind for kind in posed if kind is not None]
    if class_name is None:
        chosen = posed
        unposed = [x.kind for x in found if x.kind not in posed and len(x.poses)]
        report_each("Classes with no labelled joint are left out", filter(None, unposed))
    else:
        wanted = str(class_name).strip()
        alike = [kind for kind in named if kind.casefold() == wanted.casefold()]
        if named and not alike:
            raise InputError(
                f"{path} has no class {wanted!r} with joints. It has {', '.join(named)}"
            )
        chosen = [None, *([wanted] if wanted in alike else alike)]
    kept = [labels for labels in found if labels.kind in chosen]
    # Only a file that labels the chosen classes says anything of their absence.
    files = {labels.file for labels in kept}
    return kept + [_as_background(x) for x in found if x.kind not in chosen and x.file in files]


def kept_apart(sources: list[list[Labels]]) -> list[list[Labels]]:
    """Puts the class's name before each placeholder, such as `point-1`, that classes share."""
    owners = defaultdict(set)
    for labels in (x for found in sources for x in found if x.kind is not None):
        for joint in labels.poses.skeleton.joints:
            owners[plain_name(joint)].add(str(labels.kind).casefold())
    shared = {joint for joint, kinds in owners.items() if len(kinds) > 1 and is_placeholder(joint)}
    apart = sorted({kind for joint in shared for kind in owners[joint]})
    report_each(f"Classes whose joints are only numbered get joints of their own. {_CHOOSE}", apart)
    for found in sources:
        if len(kinds := {x.kind.casefold() for x in found if x.kind} - set(apart)) > 1:
            report_each(
                f"Classes share the joints that have the same names. {_CHOOSE}", sorted(kinds)
            )
    return [[_prefixed(labels, shared) for labels in found] for found in sources]


def _prefixed(labels: Labels, shared: set[str]) -> Labels:
    if labels.kind is None or not shared:
        return labels
    old = labels.poses.skeleton
    names = {x: f"{labels.kind}_{x}" if plain_name(x) in shared else x for x in old.joints}
    skeleton = renamed(old, names, list(names.values()))
    return replace(labels, poses=replace(labels.poses, skeleton=skeleton))


def _as_background(labels: Labels) -> Labels:
    poses = labels.poses
    empty = replace(
        poses,
        keypoints=np.full_like(poses.keypoints, np.nan),
        boxes=np.full_like(poses.boxes, np.nan),
        areas=None,
        crowds=None,
    )
    return replace(labels, poses=empty, background=True, kind=None)
