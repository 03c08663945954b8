"""The model that a run starts from, when it is given a trained one."""

import os
from dataclasses import replace

import keras

from keras_partcrf import models
from keras_partcrf.data import PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.layers import PickPatches
from keras_partcrf.spec import PoseSpec

_OPTIMIZER_FIELDS = {"trunk_rate", "warmup_steps", "beta_2"}
_RUN_FIELDS = {"learning_rate", "linear_decay", "batch_size", "augmentation"}
_RUN_FIELDS |= {"coarse_size", "coarse_until", "crf_start", "crop_size"}
_LEAST_TAKEN = 0.5


def started_from(
    init: str | os.PathLike[str], poses: PoseSet, recipe: models.Preset, changed: set[str]
) -> keras.Model:
    """`init` as it is built, or its weights in the preset if a change is to the architecture."""
    trained = models.load(init)
    spec = PoseSpec.of(trained)
    widens = poses.whole_pictures and not spec.whole_pictures
    if not widens and "crop_size" not in changed:
        recipe = replace(recipe, crop_size=spec.crop_size)
    architecture = sorted(changed - _RUN_FIELDS - _OPTIMIZER_FIELDS)
    if not architecture:
        model = models.adapt(trained, poses, recipe.augmentation, recipe.crop_size)
        for name in changed & _OPTIMIZER_FIELDS:
            setattr(model.optimizer, name, getattr(recipe, name))
        return model

    if "kept_patches" not in changed:
        shares = (layer.share for layer in trained.layers if isinstance(layer, PickPatches))
        recipe = replace(recipe, kept_patches=next(shares, 1.0))
    model = models.build(recipe, poses)
    if (share := models.take_weights(model, trained)) < _LEAST_TAKEN:
        raise InputError(
            f"Changing {', '.join(architecture)} builds the preset anew, and {init} has only "
            f"{share:.0%} of its weights. Name that model's preset, or leave the change out"
        )
    return model
