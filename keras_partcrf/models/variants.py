"""Models made from another model."""

import math
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from keras_partcrf.data import Augmentation, PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.layers import HeatmapHead, HeatmapLoss, Keypoints, MeanFieldPartCRF
from keras_partcrf.models.architecture import settings_of
from keras_partcrf.models.building import (
    all_layers,
    assemble,
    fitted_spec,
    initialize_crf,
    joint_sigma,
    new_crf,
)
from keras_partcrf.models.optimizer import FineTuningAdam
from keras_partcrf.models.presets import Architecture
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec


def without_crf(model: keras.Model, crop_size: int | None = None) -> keras.Model:
    """The detector alone, sharing the model's weights and optimiser.

    Fit this first and the model itself after, to add the CRF from a chosen point on. With a
    smaller `crop_size`, those first steps are also much cheaper.

    Args:
        model: A pose model.
        crop_size: The side of the detector's crops, by default the model's.

    Example:
        >>> sorted(without_crf(model).output)
        ['keypoints', 'stage1', 'stage2']
    """
    spec = PoseSpec.of(model)
    spec = replace(spec, outputs=tuple(x for x in spec.outputs if x.name != CRF))
    if model.compiled and not model.optimizer.built:
        # Otherwise the detector's first step would build it with no room for the CRF.
        model.optimizer.build(model.trainable_variables)
    return at_size(model, crop_size, spec)


def at_size(model: keras.Model, crop_size: int | None, spec: PoseSpec | None = None) -> keras.Model:
    """The model's own layers on crops of another size, with the outputs that `spec` names.

    Args:
        model: A pose model.
        crop_size: A multiple of the trunk's stride, or None to keep the size.
        spec: By default the model's own.

    Example:
        >>> at_size(without_crf(model), 128).input.shape
        (None, 128, 128, 3)
    """
    spec = spec or PoseSpec.of(model)
    if crop_size in (None, spec.crop_size):
        return with_ending(model, spec)
    images = keras.Input((crop_size, crop_size, 3), name=f"images_{crop_size}")
    network = keras.Model(model.input, {x.name: model.output[x.name] for x in spec.outputs})
    try:
        network = keras.models.clone_model(network, images, clone_function=lambda x: x)
    except ValueError as error:
        raise InputError(f"The model cannot take crops of {crop_size} pixels. {error}") from None
    map_size = network.output[spec.outputs[-1].name].shape[1]
    if map_size * spec.crop_size != spec.map_size * crop_size:
        raise InputError(f"The model's strides do not divide crops of {crop_size} pixels")
    spec = replace(spec, crop_size=crop_size, map_size=map_size, sigma=joint_sigma(map_size))
    return with_ending(model, spec, network)


def with_ending(
    model: keras.Model, spec: PoseSpec, network: keras.Model | None = None, **changes: Any
) -> keras.Model:
    """The heatmaps of `network`, by default the model's, under a changed `Keypoints` layer."""
    old, network = model.get_layer(KEYPOINTS), network or model
    ending = Keypoints(spec, **{"finder": old.finder, "architecture": old.architecture} | changes)
    losses = model.loss if model.compiled else None
    optimizer = model.optimizer if model.compiled else None
    return assemble(network.input, network.output, ending, losses, optimizer)


def adapt(
    model: keras.Model,
    poses: PoseSet,
    augmentation: Augmentation | None = None,
    crop_size: int | None = None,
    architecture: Architecture | None = None,
) -> keras.Model:
    """A copy of a trained model for the skeleton of `poses`, compiled for fine-tuning.

    Each weight is kept where it still fits. A part keeps its detector if the old skeleton has a
    part of that name. The CRF starts anew if the parts or `crop_size` differ. The copy has no
    finder, as plain `fit` would not train one.

    Args:
        model: The trained model.
        poses: The new labels.
        augmentation: The crops that a new CRF's kernels are fitted to.
        crop_size: The copy's, if it differs.
        architecture: Supplies the settings that change no layer, such as `box_mask`.

    Example:
        >>> copy = adapt(model, data.load("more_labels"))
    """
    old = PoseSpec.of(model)
    spec = replace(old, skeleton=poses.skeleton, whole_pictures=False, view_size=0)
    if architecture:
        spec = fitted_spec(spec, architecture, poses)
    elif spec.skeleton.joints != old.skeleton.joints:
        spec = replace(spec, sigma_shares=())
    parts = _parts(spec)
    keeps_crf = _same_crf(old, replace(spec, crop_size=crop_size or old.crop_size))

    def clone(layer: keras.Layer) -> keras.Layer:
        if layer.name == CRF and architecture and not keeps_crf:
            return new_crf(architecture)
        config = layer.get_config()
        if isinstance(layer, HeatmapHead) and layer.name in parts:
            config["filters"] = len(parts[layer.name])
        if isinstance(layer, MeanFieldPartCRF) and not keeps_crf:
            config["kept_pairs"] = None
        return type(layer).from_config(config)

    network = keras.Model(model.input, {name: model.output[name] for name in parts})
    copy = keras.models.clone_model(network, clone_function=clone)
    for name, names in parts.items():
        if (maps := copy.output[name].shape[-1]) != len(names):
            raise InputError(
                f"The output {name!r} has {maps} maps, and these labels need {len(names)}: "
                f"{', '.join(names)}. Only a `HeatmapHead` of the output's name can change its maps"
            )
    settings = (
        settings_of(architecture) if architecture else model.get_layer(KEYPOINTS).architecture
    )
    ending = Keypoints(spec, architecture=settings)
    losses, optimizer = _compiled_like(model, len(spec.skeleton.joints))
    adapted = at_size(assemble(copy.input, copy.output, ending, losses, optimizer), crop_size)
    take_weights(adapted, model)
    if not keeps_crf:
        initialize_crf(adapted, poses, augmentation or Augmentation())
    return adapted


def _compiled_like(model: keras.Model, joints: int) -> tuple[dict[str, Any], keras.Optimizer]:
    """The model's losses for so many joints and its optimiser anew, or ours where it has none."""
    own = model.loss if model.compiled and isinstance(model.loss, dict) else {}
    losses = {x.name: own.get(x.name) or HeatmapLoss() for x in PoseSpec.of(model).outputs}
    for name, loss in losses.items():
        if isinstance(loss, HeatmapLoss):
            losses[name] = HeatmapLoss(loss.error, joints if loss.joints else 0, loss.joint_weight)
    optimizer = model.optimizer if model.compiled else FineTuningAdam()
    return losses, type(optimizer).from_config(optimizer.get_config())


def take_weights(model: keras.Model, trained: keras.Model) -> float:
    """Copies each weight that fits a layer of the same name. Returns their share of `model`'s.

    Args:
        model: The pose model that gets the weights.
        trained: The one that gives them. A joint's detector goes to the joint of the same name.

    Example:
        >>> take_weights(load("run"), trained=model)
        1.0
    """
    old, new = PoseSpec.of(trained), PoseSpec.of(model)
    before, after = _parts(old), _parts(new)
    layers, taken = {layer.name: layer for layer in model.layers}, 0
    for source in trained.layers:
        name = source.name
        if name not in layers or (name == CRF and not _same_crf(old, new)):
            continue
        by_part = isinstance(source, HeatmapHead) and name in before and name in after
        for weight, fresh in zip(source.weights, layers[name].weights, strict=False):
            if by_part and weight.shape[:-1] == fresh.shape[:-1]:
                fresh.assign(
                    _by_part_name(weight.numpy(), fresh.numpy(), before[name], after[name])
                )
            elif weight.shape == fresh.shape:
                fresh.assign(weight)
            else:
                continue
            taken += math.prod(fresh.shape)
    return taken / model.count_params()


def _parts(spec: PoseSpec) -> dict[str, list[str]]:
    return {output.name: output.parts(spec.skeleton) for output in spec.outputs}


def _same_crf(old: PoseSpec, new: PoseSpec) -> bool:
    return old.crop_size == new.crop_size and _parts(old).get(CRF) == _parts(new).get(CRF)


def _by_part_name(
    trained: np.ndarray, fresh: np.ndarray, before: list[str], after: list[str]
) -> np.ndarray:
    columns = [
        trained[..., before.index(name)] if name in before else fresh[..., index]
        for index, name in enumerate(after)
    ]
    return np.stack(columns, axis=-1)


def set_precision(model: keras.Model, policy: str) -> None:
    """Changes, in place, the type that layers compute in. Call it before `fit` or `predict`.

    Args:
        model: Any Keras model.
        policy: The name of a Keras dtype policy.

    Example:
        >>> set_precision(model, "mixed_bfloat16")
        >>> set_precision(model, "float32")
    """
    for layer in all_layers(model):
        layer.dtype_policy = policy
