"""Named joints, the rigid parts between them, and which of them mirror each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from keras_partcrf.errors import InputError


@dataclass(frozen=True)
class Limb:
    """A rigid part between two joints: an edge of the skeleton, with a heatmap of its own.

    Args:
        start: The name of one joint.
        end: The name of the other.
        width_ratio: The part's width over its length (kappa).

    Example:
        >>> Limb("left_elbow", "left_wrist", width_ratio=0.3).end
        'left_wrist'
    """

    start: str
    end: str
    width_ratio: float = 0.35

    @property
    def name(self) -> str:
        return f"{self.start}-{self.end}"


@dataclass(frozen=True, init=False)
class Skeleton:
    """The joints of a kind of subject.

    Args:
        joints: Names, in the order of the keypoints.
        limbs: Rigid parts (edges), each a `Limb`, `(start, end)` or `(start, end, width_ratio)`.
        symmetries: Pairs of joints that swap in a mirror (flip pairs). With none, images are never
            mirrored.

    Example:
        >>> Skeleton(
        ...     ["nose", "left_ear", "right_ear"],
        ...     limbs=[("nose", "left_ear"), ("nose", "right_ear")],
        ...     symmetries=[("left_ear", "right_ear")],
        ... ).mirror_order()
        [0, 2, 1]
    """

    joints: tuple[str, ...]
    limbs: tuple[Limb, ...]
    symmetries: tuple[tuple[str, str], ...]

    def __init__(
        self,
        joints: Iterable[str],
        limbs: Iterable[Limb | Sequence[Any]] = (),
        symmetries: Iterable[Sequence[str]] = (),
    ) -> None:
        object.__setattr__(self, "joints", tuple(joints))
        object.__setattr__(self, "limbs", tuple(map(_as_limb, limbs)))
        object.__setattr__(self, "symmetries", tuple(map(_as_pair, symmetries)))
        self._check()

    def _check(self) -> None:
        if not self.joints or not all(isinstance(name, str) and name for name in self.joints):
            raise InputError(f"`joints` must be one or more names. Received: {self.joints}")
        paired = [name for pair in self.symmetries for name in pair]
        for field, names in ("joints", self.joints), ("symmetries", paired):
            if repeated := sorted({name for name in names if names.count(name) > 1}):
                raise InputError(f"`{field}` has {', '.join(repeated)} more than once")
        ends = [name for limb in self.limbs for name in (limb.start, limb.end)]
        for field, names in ("limbs", ends), ("symmetries", paired):
            if unknown := [name for name in names if name not in self.joints]:
                raise InputError(
                    f"`{field}` names {unknown[0]!r}, which is none of the joints: "
                    + ", ".join(self.joints)
                )

    @property
    def limb_ends(self) -> list[tuple[int, int]]:
        """Each limb's two joints, as indices."""
        return [(self.joints.index(limb.start), self.joints.index(limb.end)) for limb in self.limbs]

    @property
    def torso(self) -> tuple[int, int] | None:
        """The joints whose distance is PCK's unit, if this skeleton has them."""
        if {"left_shoulder", "right_hip"} <= set(self.joints):
            return self.joints.index("left_shoulder"), self.joints.index("right_hip")
        return None

    def mirror_order(self) -> list[int]:
        """For each joint, the index of the joint that it becomes in a mirror."""
        twins = dict(self.symmetries) | {right: left for left, right in self.symmetries}
        return [self.joints.index(twins.get(name, name)) for name in self.joints]

    def union(self, other: Skeleton) -> Skeleton:
        """This skeleton, followed by whatever only `other` has. Joints match by name."""
        connected = {frozenset((limb.start, limb.end)) for limb in self.limbs}
        paired = set(map(frozenset, self.symmetries))
        return Skeleton(
            dict.fromkeys(self.joints + other.joints),
            [*self.limbs, *(x for x in other.limbs if {x.start, x.end} not in connected)],
            [*self.symmetries, *(pair for pair in other.symmetries if set(pair) not in paired)],
        )

    def get_config(self) -> dict[str, Any]:
        return {
            "joints": list(self.joints),
            "limbs": [list(astuple(limb)) for limb in self.limbs],
            "symmetries": [list(pair) for pair in self.symmetries],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Skeleton:
        return cls(**config)

    @classmethod
    def lsp(cls) -> Skeleton:
        """The 14 joints of Leeds Sports Pose.

        Example:
            >>> len(Skeleton.lsp().joints)
            14
        """
        return _person([*_LEGS, *_ARMS, "neck", "head_top"], [Limb("neck", "head_top", 0.7)])

    @classmethod
    def mpii(cls) -> Skeleton:
        """The 16 joints of MPII. Its `upper_neck` is `neck`.

        Example:
            >>> len(Skeleton.mpii().joints)
            16
        """
        spine = ["pelvis", "thorax", "neck", "head_top"]
        return _person([*_LEGS, *spine, *_ARMS], [Limb("neck", "head_top", 0.7)])

    @classmethod
    def coco(cls) -> Skeleton:
        """The 17 joints of COCO's people.

        Example:
            >>> len(Skeleton.coco().joints)
            17
        """
        paired = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
        joints = ["nose", *(f"{side}_{name}" for name in paired for side in _SIDES)]
        return _person(joints, [Limb("left_ear", "right_ear", 1.0)])


_SIDES = ("left", "right")
_LEGS = ["right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"]
_ARMS = [
    *("right_wrist", "right_elbow", "right_shoulder"),
    *("left_shoulder", "left_elbow", "left_wrist"),
]
_SIDED_LIMBS = [
    ("shoulder", "elbow", 0.35),
    ("elbow", "wrist", 0.3),
    ("hip", "knee", 0.4),
    ("knee", "ankle", 0.3),
    ("shoulder", "hip", 0.3),
]


def _person(joints: list[str], head: list[Limb]) -> Skeleton:
    limbs = [
        Limb(f"{side}_{start}", f"{side}_{end}", ratio)
        for side in _SIDES
        for start, end, ratio in _SIDED_LIMBS
    ]
    left = [name for name in joints if name.startswith("left_")]
    return Skeleton(joints, limbs + head, [(name, name.replace("left", "right")) for name in left])


def _as_limb(limb: Limb | Sequence[Any]) -> Limb:
    if isinstance(limb, list | tuple) and len(limb) in (2, 3):
        limb = Limb(*limb)
    if not (
        isinstance(limb, Limb)
        and limb.start != limb.end
        and isinstance(limb.width_ratio, int | float)
        and 0 < limb.width_ratio < float("inf")
    ):
        raise InputError(
            f"A limb is two different joints and, optionally, a width ratio above 0. "
            f"Received: {limb!r}"
        )
    return limb


def _as_pair(pair: Sequence[str]) -> tuple[str, str]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(f"A symmetry is a pair of joints. Received: {pair!r}")
    return pair[0], pair[1]
