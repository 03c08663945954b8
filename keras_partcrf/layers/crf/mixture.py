"""Fits a Gaussian mixture to each of E sets of displacements at once, by EM."""

import numpy as np

STEPS = 20
MIN_VARIANCE = 0.25
MAX_SAMPLES = 1024


def fit_displacements(
    centres: np.ndarray, sources: np.ndarray, targets: np.ndarray, components: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The means [N,K,2] and covariances [N,K,2,2] of target minus source, for N pairs of parts.

    Both are NaN for a part with itself, and for two parts that are never labelled together.
    """
    random = np.random.default_rng(seed)
    edges, inverse = np.unique(np.sort([sources, targets], axis=0), axis=1, return_inverse=True)
    points = np.zeros((edges.shape[1], min(len(centres), MAX_SAMPLES), 2), "float32")
    seen = np.zeros(points.shape[:2], bool)
    by_part = random.permutation(centres).transpose(1, 0, 2).copy()
    labelled = np.isfinite(by_part).all(axis=-1)
    for edge, (one, other) in enumerate(edges.T):
        people = np.flatnonzero(labelled[one] & labelled[other] & (one != other))[:MAX_SAMPLES]
        points[edge, : len(people)] = by_part[other, people] - by_part[one, people]
        seen[edge, : len(people)] = True

    means = np.full((len(points), components, 2), np.nan)
    covariances = np.full((len(points), components, 2, 2), np.nan)
    if (known := seen.any(axis=1)).any():
        means[known], covariances[known] = _fit(points[known], seen[known], components, random)
    inverse = inverse.reshape(-1)
    return means[inverse] * np.sign(targets - sources)[:, None, None], covariances[inverse]


def _fit(
    points: np.ndarray, seen: np.ndarray, components: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    # A log density is linear in these six terms, so both steps of EM are matrix products.
    x, y = points.transpose(2, 0, 1)
    terms = np.stack([seen, x, y, x * x, x * y, y * y], axis=1)
    shares = _first_shares(x, y, seen, components, random)
    for _ in range(STEPS if components > 1 else 0):
        shares = _expect(terms, *_maximise(terms, shares))
    return _maximise(terms, shares)[1:]


def _first_shares(
    x: np.ndarray, y: np.ndarray, seen: np.ndarray, components: int, random: np.random.Generator
) -> np.ndarray:
    """Gives each point to the nearest of K seeds, drawn as in k-means++."""
    distances: list[np.ndarray] = []
    for _ in range(components):
        odds = np.cumsum(seen * (np.min(distances, axis=0) + 1e-3 if distances else 1.0), axis=1)
        draw = odds[:, -1:] * random.uniform(size=(len(odds), 1))
        chosen = np.argmax(odds >= draw, axis=1, keepdims=True)
        seed_x, seed_y = np.take_along_axis(x, chosen, 1), np.take_along_axis(y, chosen, 1)
        distances.append((x - seed_x) ** 2 + (y - seed_y) ** 2)
    stacked = np.stack(distances, axis=1)
    return (stacked == stacked.min(axis=1, keepdims=True)).astype("float32")


def _maximise(terms: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sums = (shares @ terms.transpose(0, 2, 1)).astype("float64")
    counts = sums[..., 0] + 1e-9
    moments = sums / counts[..., None]
    means = moments[..., 1:3]
    covariances = moments[..., [[3, 4], [4, 5]]] - means[..., :, None] * means[..., None, :]
    return counts, means, covariances + MIN_VARIANCE * np.eye(2)


def _expect(
    terms: np.ndarray, counts: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    precisions = np.linalg.inv(covariances)
    linear = (precisions @ means[..., None])[..., 0]
    constant = np.log(counts) - (np.linalg.slogdet(covariances)[1] + (linear * means).sum(-1)) / 2
    quadratic = precisions[..., [0, 0, 1], [0, 1, 1]] * [-0.5, -1.0, -0.5]
    factors = np.concatenate([constant[..., None], linear, quadratic], axis=-1)
    scores = factors.astype("float32") @ terms
    scores -= scores.max(axis=1, keepdims=True)
    # The floor keeps clear of subnormal numbers, which are slow.
    shares = np.exp(np.maximum(scores, -40, out=scores), out=scores)
    return shares / shares.sum(axis=1, keepdims=True)
