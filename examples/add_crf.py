"""Adds the CRF to someone else's heatmap model, which cannot tell left from right."""

import keras
import numpy as np

from keras_partcrf.layers import MeanFieldPartCRF

keras.utils.set_random_seed(0)

# Made-up data: a bright head, and two dim hands that look alike.
random = np.random.default_rng(0)
centres = random.uniform(10, 22, (640, 1, 2)) + np.array([[0, -5], [-7, 4], [7, 4]])  # [N,P,2]
cells = np.stack(np.meshgrid(range(32), range(32)), axis=-1)[:, :, None]
heatmaps = np.exp(-np.square(cells - centres[:, None, None]).sum(-1) / 4.5)
images = np.stack([heatmaps[..., 0], heatmaps[..., 1:].sum(-1)], axis=-1)

# Any model that gives [B,H,W,P] in [0, 1] will do. This one looks at one pixel at a time.
weights = keras.initializers.Constant(np.array([[9.0, 0, 0], [0, 6, 6]]))
bias = keras.initializers.Constant(-6)
head = keras.layers.Dense(3, "sigmoid", kernel_initializer=weights, bias_initializer=bias)
detector = keras.Sequential([keras.Input((32, 32, 2)), head], trainable=False)

crf = MeanFieldPartCRF()
crf.initialize_from(centres[:540])
model = keras.Sequential([detector, crf])
model.compile(keras.optimizers.Adam(2e-3), "binary_crossentropy")
model.fit(images[:540], heatmaps[:540], batch_size=8, epochs=3, verbose=0)

for name, each in ("Detector", detector), ("With the CRF", model):
    best = each.predict(images[540:], verbose=0).reshape(100, -1, 3).argmax(axis=1)
    errors = np.linalg.norm(cells.reshape(-1, 2)[best] - centres[540:], axis=-1)
    print(f"{name}: {np.mean(errors < 2):.0%} of parts found")
