"""The model that a run starts from: a new one, a trained one, or a user's own."""

import dataclasses
from typing import Any

import keras

from keras_partcrf import models
from keras_partcrf.data import PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.models.architecture import OWN_TRUNK, settings_of
from keras_partcrf.spec import KEYPOINTS, PoseSpec

_OPTIMIZER_FIELDS = {"trunk_rate", "warmup_steps", "beta_2"}
_LAYERLESS_FIELDS = {"crop_size", "fast_size", "view_size", "box_mask", "fine_joints"}
_LEAST_TAKEN = 0.5


def recipe_for(
    trained: keras.Model, recipe: models.Preset, own_rate: bool, changes: dict[str, Any]
) -> models.Preset:
    """A recipe with the architecture of a trained model, and with `changes` to either."""
    spec = PoseSpec.of(trained)
    architecture = models.architecture_of(trained) or models.Architecture(
        crop_size=spec.crop_size, view_size=0, box_mask=spec.box_mask, fine_joints=False
    )
    # A second crop size costs time, so each run asks for its own.
    settings: dict[str, Any] = settings_of(architecture) | {"fast_size": recipe.fast_size}
    if architecture.view_size and recipe.view_size:
        settings["view_size"] = recipe.view_size
    # A trained model has no need of a coarse start, and its strides may not allow one.
    settings |= {"coarse_until": 0.0}
    if own_rate and trained.compiled:
        settings["learning_rate"] = float(trained.optimizer.learning_rate)
    return models.preset(dataclasses.replace(recipe, **settings), **changes)


def starting_model(
    trained: keras.Model | None, poses: PoseSet, recipe: models.Preset, changed: set[str]
) -> keras.Model:
    """A model for `recipe`, with a finder if that has one, and the weights of `trained`."""
    model = _fine_tuned(trained, poses, recipe, changed) if trained else models.build(recipe, poses)
    if not recipe.view_size:
        return model
    model = models.with_finder(model, recipe.view_size, 4 * recipe.width // 3)
    if trained and (old := trained.get_layer(KEYPOINTS).finder):
        new = model.get_layer(KEYPOINTS).finder
        if [x.shape for x in old.weights] == [x.shape for x in new.weights]:
            new.set_weights(old.get_weights())
    return model


def _fine_tuned(
    trained: keras.Model, poses: PoseSet, recipe: models.Preset, changed: set[str]
) -> keras.Model:
    architecture = models.architecture_of(trained)
    before, after = architecture and settings_of(architecture), settings_of(recipe)
    relaid = sorted(
        name
        for name in changed & set(after) - _LAYERLESS_FIELDS
        if not before or before[name] != after[name] or after[name] == OWN_TRUNK
    )
    if not relaid:
        own = recipe if architecture else None
        model = models.adapt(trained, poses, recipe.augmentation, recipe.crop_size, own)
        for name in changed & _OPTIMIZER_FIELDS:
            setattr(model.optimizer, name, getattr(recipe, name))
        return model

    if not architecture:
        raise InputError(f"`{relaid[0]}` cannot be changed in a model of your own")
    if recipe.trunk == OWN_TRUNK:
        recipe = dataclasses.replace(recipe, trunk=trained.get_layer("trunk_own").network)
    model = models.build(recipe, poses)
    if (share := models.take_weights(model, trained)) < _LEAST_TAKEN:
        raise InputError(
            f"Changing {', '.join(relaid)} builds the preset anew, and the trained one has only "
            f"{share:.0%} of its weights. Leave the change out, or train without `init`"
        )
    return model
