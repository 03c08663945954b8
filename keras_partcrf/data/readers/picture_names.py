"""Matches the picture names in a file of results or of boxes to the pictures at hand."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from keras_partcrf.errors import InputError
from keras_partcrf.io.names import fold


def match_names(names: Iterable[str], paths: Iterable[str]) -> dict[str, str]:
    """Pairs each name with the path whose end it shares best, if no other name does better."""
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[_backwards(path)[0]].append(path)
    claims = defaultdict(list)
    for name in sorted(names):
        if candidates := namesakes.get(_backwards(name)[0]):
            claims[_closest(name, candidates)].append(name)
    return {_closest(path, claimants): path for path, claimants in claims.items()}


def _closest(name: str, candidates: list[str]) -> str:
    shared = {x: _shared_ending(name, x) for x in candidates}
    most = max(shared.values())
    best = sorted(x for x in candidates if shared[x] == most)
    if len(best) > 1:
        raise InputError(f"{name} could be {best[0]} or {best[1]}. Give folders in `file_name`")
    return best[0]


def _shared_ending(first: str, second: str) -> int:
    return sum(takewhile(bool, map(operator.eq, _backwards(first), _backwards(second))))


@functools.lru_cache(2**16)
def _backwards(path: str) -> list[str]:
    return fold(path).strip().replace("\\", "/").split("/")[::-1]
