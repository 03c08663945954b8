"""Plain Keras from labels to a reloaded model: `python plain_keras.py DATA OUT.keras [EPOCHS]`."""

import sys

import keras

from keras_partcrf import PoseEstimator, data, layers, models

source, path, epochs = sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 10
train, validation = data.hold_out(data.load(source))

# Small and from scratch, so that it runs anywhere. `models.build("base", train)` is far better.
model = models.build("base", train, trunk="paper", crop_size=64, width=24)
pck = {"keypoints": layers.PCK(train.skeleton.torso)}
model.compile(keras.optimizers.Adam(2e-3), model.loss, metrics=pck)  # Optional: it comes compiled.
model.fit(
    data.batches(train, model),
    validation_data=data.batches(validation, model, augment=False),
    epochs=epochs,
    shuffle=False,
)
model.save(path)

estimator = PoseEstimator(keras.saving.load_model(path))
poses = estimator.predict(validation.paths[0], validation.boxes[0])
print(dict(zip(poses.joints, poses.keypoints[0].round().tolist(), strict=True)))
