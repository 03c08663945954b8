"""Which parts send messages to which, and which weights each message uses."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

Pair = tuple[int, int]
Pairs = str | Iterable[Sequence[int]]

NAMED_GRAPHS = ("auto", "full", "nearest", "tree", "star")
MOST_PARTS_IN_FULL = 40
NEIGHBOURS = 12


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
    """The edges that need weights. A fitted graph may turn out to use any edge."""
    if pairs == "star":
        return [(part, num_parts - 1) for part in range(num_parts - 1)]
    if isinstance(pairs, str):
        return list(itertools.combinations(range(num_parts), 2))
    return list(pairs)


def displacement_variances(centres: np.ndarray) -> np.ndarray:
    """[P,P]: how much each displacement varies in [N,P,2] centres; infinite where unknown."""
    labelled = np.isfinite(centres).all(axis=-1)
    seen = labelled.astype("float64")
    together = seen.T @ seen
    counts = np.maximum(together, 1)
    variances = np.zeros(counts.shape)
    for x in np.where(labelled, np.moveaxis(centres, -1, 0), 0).astype("float64"):
        sums, squares = x.T @ seen, np.square(x).T @ seen
        variances += (squares + squares.T - 2 * x.T @ x) / counts - ((sums - sums.T) / counts) ** 2
    return np.where(together > 1, variances, np.inf)


def spanning_tree(distances: np.ndarray) -> list[Pair]:
    """The shortest tree through parts at [P,P] distances, by Prim's algorithm."""
    inside, outside, edges = [0], list(range(1, len(distances))), []
    while outside:
        row, column = divmod(int(distances[np.ix_(inside, outside)].argmin()), len(outside))
        inside.append(outside.pop(column))
        edges.append((inside[row], inside[-1]))
    return edges


def nearest_neighbours(distances: np.ndarray) -> list[Pair]:
    """Joins each part to its nearest. A tree keeps crowds of parts, such as a face, attached."""
    edges = spanning_tree(distances)
    for part, order in enumerate(np.argsort(distances, kind="stable").tolist()):
        order.remove(part)
        edges += [(part, other) for other in order[:NEIGHBOURS]]
    return edges


FITTED_GRAPHS = {"tree": spanning_tree, "nearest": nearest_neighbours}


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
