import numpy as np


def gaussian_filter(values, features, queries):
    distances = ((queries[:, :, None] - features[:, None]) ** 2).sum(-1)
    return np.exp(-distances / 2) @ values


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def random_problem(seed=0, batch=2, sources=300, queries=50, dims=2, channels=3, spread=3.0):
    """Values, features and queries."""
    random = np.random.default_rng(seed)
    return (
        random.random((batch, sources, channels), np.float32),
        spread * random.random((batch, sources, dims), np.float32),
        spread * random.random((batch, queries, dims), np.float32),
    )
