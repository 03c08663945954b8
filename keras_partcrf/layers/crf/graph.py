"""Which parts send messages to which, and which weights each message uses."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

Pair = tuple[int, int]
Pairs = str | Iterable[Sequence[int]]

NAMED_GRAPHS = ("full", "tree", "star")


@dataclass(frozen=True, eq=False)
class Graph:
    """N directed pairs. Every array has an entry for each.

    Attributes:
        sources: The part that sends.
        targets: The part that receives.
        rows: The pair's row in weights that each direction has to itself.
        shared_rows: Its row in weights that tied directions share.
        signs: 1, or -1 where a shared displacement is walked backwards. A part tied to itself has
            0, as that displacement must equal its opposite.
    """

    num_parts: int
    sources: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    shared_rows: np.ndarray
    signs: np.ndarray

    @classmethod
    def create(cls, num_parts: int, edges: Iterable[Pair], tied: bool) -> Graph:
        """Both directions of each edge, sorted by source and then by target."""
        pairs = sorted(both_directions(edges))
        if outside := [pair for pair in pairs if max(pair) >= num_parts]:
            raise ValueError(
                f"`pairs` must hold parts below {num_parts}, the number of heatmaps. "
                f"Received: {outside[0]}"
            )
        sources, targets = np.array(pairs, "int32").reshape(-1, 2).T
        rows = np.arange(len(pairs), dtype="int32")
        if not tied:
            return cls(num_parts, sources, targets, rows, rows, np.ones(len(rows), "float32"))
        edge_ids = np.minimum(sources, targets) * num_parts + np.maximum(sources, targets)
        shared_rows = np.unique(edge_ids, return_inverse=True)[1].astype("int32")
        signs = np.sign(targets - sources).astype("float32")
        return cls(num_parts, sources, targets, rows, shared_rows, signs)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def pairs(self) -> list[Pair]:
        return list(zip(self.sources.tolist(), self.targets.tolist(), strict=True))

    @property
    def num_shared_rows(self) -> int:
        return int(self.shared_rows.max(initial=-1)) + 1

    def restrict(self, pairs: Iterable[Pair]) -> Graph:
        """Only the given directed pairs, each with the rows that it had."""
        wanted = set(pairs)
        kept = np.array([pair in wanted for pair in self.pairs], bool)
        arrays = "sources", "targets", "rows", "shared_rows", "signs"
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})

    def table(self) -> np.ndarray:
        """[P,P]: the index of the pair from each source to each target, or N if there is none."""
        table = np.full((self.num_parts, self.num_parts), len(self), "int32")
        table[self.sources, self.targets] = np.arange(len(self))
        return table


def both_directions(edges: Iterable[Pair]) -> set[Pair]:
    return {pair for one, other in edges for pair in ((one, other), (other, one))}


def list_edges(pairs: str | Sequence[Pair], num_parts: int) -> list[Pair]:
    """The edges that need weights. A tree may turn out to use any edge."""
    if pairs == "star":
        return [(part, num_parts - 1) for part in range(num_parts - 1)]
    if isinstance(pairs, str):
        return list(itertools.combinations(range(num_parts), 2))
    return list(pairs)


def tightest_tree(centres: np.ndarray) -> list[Pair]:
    """The spanning tree whose displacements vary least in [N,P,2] centres, by Prim's algorithm."""
    num_parts = centres.shape[1]
    spread = np.zeros((num_parts, num_parts))
    for one, other in itertools.combinations(range(num_parts), 2):
        steps = centres[:, other] - centres[:, one]
        steps = steps[np.isfinite(steps).all(axis=1)]
        spread[one, other] = spread[other, one] = steps.var(0).sum() if len(steps) > 1 else np.inf
    inside, edges = [0], []
    while outside := [part for part in range(num_parts) if part not in inside]:
        edges.append(min(itertools.product(inside, outside), key=lambda edge: spread[edge]))
        inside.append(edges[-1][1])
    return edges


def check_pairs(name: str, pairs: Iterable[Sequence[int]]) -> tuple[Pair, ...]:
    """`pairs` as tuples of plain integers."""
    try:
        checked = tuple((one, other) for one, other in pairs)
        if all(isinstance(part, int | np.integer) and part >= 0 for p in checked for part in p):
            return tuple((int(one), int(other)) for one, other in checked)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"`{name}` must be a list of pairs of part indices. Received: {pairs!r}")


def pairs_config(pairs: str | Sequence[Pair] | None) -> str | list[list[int]] | None:
    """`pairs` as plain JSON."""
    return pairs if pairs is None or isinstance(pairs, str) else [list(pair) for pair in pairs]
