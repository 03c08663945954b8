"""Cleans up a noisy segmentation along a photo's edges, with a dense CRF.

Usage: python examples/smooth_segmentation.py [PICTURE_TO_WRITE]
"""

import sys

import numpy as np
import skimage

from keras_partcrf.layers import DenseCRF

photo = skimage.data.astronaut()
colour = skimage.color.rgb2lab(photo)

# Stands in for a network's output: the reds and oranges, seen coarsely and with noise.
truth = (colour[..., 1] > 20) & (colour[..., 2] > 20)
coarse = skimage.filters.gaussian(truth.astype(float), sigma=6) - 0.5
logits = 4 * coarse + np.random.default_rng(0).normal(0, 2, truth.shape)
probabilities = 1 / (1 + np.exp(-logits))

# Both inputs are batches: [B,H,W,C] probabilities, and [B,H,W,3] RGB from 0 to 255.
refined = DenseCRF(iterations=5)(probabilities[None, ..., None], photo[None])

masks = [probabilities > 0.5, refined.numpy()[0, ..., 0] > 0.5]
print("Wrong pixels: {:.1%} before, {:.1%} after".format(*(np.mean(m != truth) for m in masks)))
if len(sys.argv) > 1:
    skimage.io.imsave(sys.argv[1], np.hstack([photo, *(photo * m[..., None] for m in masks)]))
