"""What joints' names tell: which are the same joint, and which mirror each other."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from keras_partcrf.skeleton import Skeleton

BUILT_IN = {"lsp": Skeleton.lsp(), "mpii": Skeleton.mpii(), "coco": Skeleton.coco()}
PERSON_JOINTS = {name for skeleton in BUILT_IN.values() for name in skeleton.joints}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_SIDE = re.compile(r"left|(?<!\bb)(?<!\bup)right|\b[lr]\b")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_COMES_IN_PAIRS = re.compile(r"\b(ear|eye|paw|hand|foot|leg|arm|wing|antenna|hip|knee|side)\b")
_PLACEHOLDER = re.compile(
    r"(new|key|body|joint|point|pt|kpt?|node|part|bp|landmark|lm|marker|dot|object|label)*"
    r"[a-z]?\d*"
)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).casefold()


def plain_name(name: str) -> str:
    """A name without its case and punctuation: `Left Wrist` and `leftWrist` give `left_wrist`."""
    plain = _words(name).replace(" ", "_") or name
    return "neck" if plain == "upper_neck" else plain


def find_joints(wanted: Sequence[str], among: Sequence[str]) -> list[int | None]:
    """Each wanted joint's index in `among`, or None. No index is given twice."""
    spare = {plain_name(name): index for index, name in enumerate(among) if name not in wanted}
    return [among.index(x) if x in among else spare.pop(plain_name(x), None) for x in wanted]


def select_joints(points: np.ndarray, joints: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Points [N, J, ...] in the order of `wanted`, NaN for the joints that they lack."""
    padded = np.concatenate([points, np.full_like(points[:, :1], np.nan)], axis=1)
    return padded[:, [-1 if index is None else index for index in find_joints(wanted, joints)]]


def numbered_joints(count: int) -> tuple[str, ...]:
    """Stand-ins for labels that name no joints."""
    return tuple(f"joint_{index}" for index in range(count))


def is_placeholder(name: str) -> bool:
    """Whether a name only counts its joint, as `new-point-2`, `bodypart1`, `3` and `A` do."""
    return bool(_PLACEHOLDER.fullmatch(_words(name).replace(" ", "")))


def infer_skeleton(
    joints: Sequence[str],
    limbs: Iterable[Sequence[int]] = (),
    symmetries: Iterable[Sequence[int]] = (),
) -> Skeleton:
    """The skeleton for a label file's names and its own pairs of indices, if it has any."""
    plain = [plain_name(name) for name in joints]
    if PERSON_JOINTS.issuperset(plain) and len(set(plain)) == len(plain):
        joints = plain
    for known in BUILT_IN.values():
        if sorted(known.joints) == sorted(joints):
            return Skeleton(joints, known.limbs, known.symmetries)
    ends = dict.fromkeys(tuple(sorted(pair)) for pair in limbs if pair[0] != pair[1])
    own_limbs = [(joints[start], joints[end]) for start, end in ends]
    known_limbs = [x for x in BUILT_IN["lsp"].limbs if {x.start, x.end} <= set(joints)]
    pairs = [(joints[left], joints[right]) for left, right in symmetries]
    by_name = symmetries_by_name(joints)
    # People often declare only some of the pairs, and the others would be mirrored unswapped.
    declared_in_part = set(map(frozenset, pairs)) < set(map(frozenset, by_name))
    return Skeleton(joints, own_limbs or known_limbs, by_name if declared_in_part else pairs)


def symmetries_by_name(joints: Sequence[str]) -> list[tuple[str, str]]:
    """Left and right twins; none at all if any joint might have a side and has no clear twin."""
    named = {_words(name): name for name in joints}
    twins = {words: _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], words) for words in named}
    central = [words for words, twin in twins.items() if words == twin]
    if len(named) < len(joints) or set(twins.values()) != set(named) or _may_have_sides(central):
        return []
    return [(named[words], named[twin]) for words, twin in twins.items() if words < twin]


def _may_have_sides(names: list[str]) -> bool:
    """Whether names look like twins in some other code: `paw1LH` and `paw4RH`, `ear1`, `ear2`."""
    unnumbered = {re.sub(r"[\d ]", "", name) for name in names}
    swapped = {
        x[:at] + "r" + x[at + 1 :] for x in unnumbered for at in range(len(x)) if x[at] == "l"
    }
    organs = [organ for name in names for organ in _COMES_IN_PAIRS.findall(name)]
    return bool(swapped & unnumbered) or len(set(organs)) < len(organs)
