"""Both recurrences in NumPy, term by term; Eq. 5 with full 2 x 2 compatibilities."""

import numpy as np

from keras_partcrf.layers.crf import MeanFieldPartCRF, PositionKernel

WIDE = {"min_width": 2.5, "max_width": 6, "max_shift": 24}


def positions(height, width):
    return np.array([(x, y) for y in range(height) for x in range(width)], float)


def gaussian(offsets, covariance):
    return np.exp(-0.5 * np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=-1))


def kernel_matrix(height, width, mean, covariance):
    """Eq. 4, between each target cell u (row) and each source cell v."""
    cells = positions(height, width)
    return gaussian(cells[:, None] - cells[None] - mean, covariance)


def mean_field(heatmaps, terms, iterations):
    """Eq. 5 for one [H,W,P] image. A term is (source, target, w, mu, kernel matrix)."""
    v = heatmaps.reshape(-1, heatmaps.shape[-1]).astype(float)
    q = np.stack([1 - v, v], axis=-1)
    phi = -np.log(q)
    for _ in range(iterations):
        energy = phi.copy()
        for source, target, w, mu, k in terms:
            for label in 0, 1:
                for other in 0, 1:
                    energy[:, target, label] += w * mu[label, other] * (k @ q[:, source, other])
        q = np.exp(-energy) / np.exp(-energy).sum(axis=-1, keepdims=True)
    return q[..., 1].reshape(heatmaps.shape)


def softmax_mean_field(heatmaps, terms, iterations, unary_weights):
    """For one [H,W,P] image. Each part has a state for each cell, and a last one for absence."""
    v = heatmaps.reshape(-1, heatmaps.shape[-1]).astype(float)
    alone = [[np.prod(np.where(on, x, 1 - x)) for x in v.T] for on in np.eye(len(v) + 1, len(v))]
    q = alone / np.sum(alone, axis=0)
    for _ in range(iterations):
        logits = logit(v) @ unary_weights
        for source, target, w, mu, k in terms:
            logits[:, target] += coupling_and_bias(w, mu)[0] * (k @ q[:-1, source])
        q[:-1] = (1 - q[-1]) * np.exp(logits) / np.exp(logits).sum(axis=0)
    return (q[:-1] / (q[:-1] + q[-1])).reshape(heatmaps.shape)


def solve(layer, heatmaps, terms):
    """What `layer` should make of one image."""
    if layer.beliefs == "sigmoid":
        return mean_field(heatmaps, terms, layer.iterations)
    weights = np.diag(np.exp(4 * layer.unary.numpy())) + layer.cross_unary.numpy()
    return softmax_mean_field(heatmaps, terms, layer.iterations, weights)


def coupling_and_bias(w, mu):
    return (
        -w * (mu[..., 1, 1] - mu[..., 1, 0] - mu[..., 0, 1] + mu[..., 0, 0]),
        -w * (mu[..., 1, 0] - mu[..., 0, 0]),
    )


def set_compatibilities(layer, w, mu):
    couplings, biases = coupling_and_bias(w, mu)
    layer.kernels[0].set_compatibilities(couplings, biases * (layer.beliefs == "sigmoid"))


def random_covariances(random, shape, low=2.5, high=5.0):
    axes = np.linalg.qr(random.normal(size=(*shape, 2, 2)))[0]
    return axes * random.uniform(low, high, (*shape, 1, 2)) ** 2 @ axes.swapaxes(-1, -2)


def random_crf(height, width, parts, seed=0, filtering="spectral", components=2, **options):
    """A layer with random weights, and the same CRF as terms for `solve`."""
    random = np.random.default_rng(seed)
    bounds = WIDE if filtering == "spectral" else {}
    kernel = PositionKernel(components, filtering, precise=True, **bounds)
    layer = MeanFieldPartCRF(kernels=[kernel], **options)
    layer.build((None, None, None, parts))
    pairs = kernel.directed_pairs
    shape = (len(pairs), components)
    means, covariances = random.uniform(-5, 5, (*shape, 2)), random_covariances(random, shape)
    w, mu = random.uniform(0.005, 0.02, shape), random.normal(size=(*shape, 2, 2))
    if layer.beliefs == "softmax":
        w *= 30
        layer.unary.assign(random.normal(0, 0.05, parts))
        layer.cross_unary.assign(np.random.default_rng(seed).normal(0, 0.1, (parts, parts)))
    for n, (source, target) in enumerate(pairs):
        if layer.tied and source > target:
            m = pairs.index((target, source))
            means[n], covariances[n] = -means[m], covariances[m]
            w[n], mu[n] = w[m], mu[m].swapaxes(-1, -2)
        if layer.tied and source == target:
            means[n] = 0
    kernel.set_gaussians(means, covariances)
    set_compatibilities(layer, w, mu)
    terms = [
        (*pair, w[n, k], mu[n, k], kernel_matrix(height, width, means[n, k], covariances[n, k]))
        for n, pair in enumerate(pairs)
        for k in range(components)
    ]
    return layer, terms


def random_heatmaps(*shape, seed=1):
    return np.random.default_rng(seed).uniform(0.02, 0.98, shape).astype("float32")


def blobs(centres, height, width, sigma=1.5):
    """[N,P,2] centres as [N,H,W,P] Gaussians of peak 1."""
    offsets = positions(height, width)[None, :, None] - centres[:, None]
    maps = gaussian(offsets, sigma**2 * np.eye(2))
    return maps.reshape(len(centres), height, width, -1).astype("float32")


def peaks(heatmaps):
    count, height, width, parts = heatmaps.shape
    return positions(height, width)[np.asarray(heatmaps).reshape(count, -1, parts).argmax(axis=1)]


def logit(p):
    p = np.asarray(p, float)
    return np.log(p / (1 - p))
