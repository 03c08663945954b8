"""Cleans up a noisy segmentation along a photo's edges, with the op alone.

Usage: python examples/smooth_segmentation.py [PICTURE_TO_WRITE]
"""

import sys

import numpy as np
import skimage
import tensorflow as tf

from keras_partcrf import ops

photo = skimage.data.astronaut()
colour = skimage.color.rgb2lab(photo)

# Stands in for a network's output: the reds and oranges, seen coarsely and with noise.
truth = (colour[..., 1] > 20) & (colour[..., 2] > 20)
coarse = skimage.filters.gaussian(truth.astype(float), sigma=6) - 0.5
logits = 4 * coarse + np.random.default_rng(0).normal(0, 2, truth.shape)

# Each feature is divided by its width: 20 pixels, and 6 units of Lab colour.
position = np.indices(truth.shape).transpose(1, 2, 0)
lattice = ops.Lattice(np.dstack([position / 20, colour / 6]).reshape(1, -1, 5))
unary = beliefs = tf.constant(logits.reshape(1, -1, 1), tf.float32)
for _ in range(5):
    beliefs = unary + 12 * lattice.filter(tf.tanh(beliefs / 2), normalize=True)

masks = [logits > 0, beliefs.numpy().reshape(truth.shape) > 0]
print("Wrong pixels: {:.1%} before, {:.1%} after".format(*(np.mean(m != truth) for m in masks)))
if len(sys.argv) > 1:
    skimage.io.imsave(sys.argv[1], np.hstack([photo, *(photo * m[..., None] for m in masks)]))
