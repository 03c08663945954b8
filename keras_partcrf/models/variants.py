"""Models made from another model."""

import math
from dataclasses import replace

import keras
import numpy as np

from keras_partcrf.data import Augmentation, PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.layers import HeatmapHead, HeatmapLoss, Keypoints, MeanFieldPartCRF
from keras_partcrf.models.building import assemble, initialize_crf, joint_sigma
from keras_partcrf.spec import CRF, PoseSpec


def without_crf(model: keras.Model, crop_size: int | None = None) -> keras.Model:
    """The detector alone, sharing the model's weights and optimiser.

    Fit this first and the model itself after, to add the CRF from a chosen point on. With a
    smaller `crop_size`, those first steps are also much cheaper.
    """
    spec = PoseSpec.of(model)
    spec = replace(spec, outputs=tuple(x for x in spec.outputs if x.name != CRF))
    if not model.optimizer.built:
        # Otherwise the detector's first step would build it with no room for the CRF.
        model.optimizer.build(model.trainable_variables)
    return _at_size(model, spec, crop_size)


def _at_size(model: keras.Model, spec: PoseSpec, crop_size: int | None) -> keras.Model:
    """The outputs that `spec` names, from the model's own layers, on crops of another size."""
    if crop_size in (None, spec.crop_size):
        return assemble(model.input, model.output, spec, model.loss, model.optimizer)
    images = keras.Input((crop_size, crop_size, 3), name="images")
    network = keras.Model(model.input, {x.name: model.output[x.name] for x in spec.outputs})
    try:
        maps = keras.models.clone_model(network, images, clone_function=lambda x: x).output
    except ValueError as error:
        raise InputError(f"The model cannot take crops of {crop_size} pixels. {error}") from None
    map_size = maps[spec.outputs[-1].name].shape[1]
    if map_size * spec.crop_size != spec.map_size * crop_size:
        raise InputError(f"The model's strides do not divide crops of {crop_size} pixels")
    spec = replace(spec, crop_size=crop_size, map_size=map_size, sigma=joint_sigma(map_size))
    return assemble(images, maps, spec, model.loss, model.optimizer)


def adapt(
    model: keras.Model,
    poses: PoseSet,
    augmentation: Augmentation | None = None,
    crop_size: int | None = None,
) -> keras.Model:
    """A copy of a trained model for the skeleton of `poses`, compiled for fine-tuning.

    Each weight is kept where it still fits. A part keeps its detector if the old skeleton has a
    part of that name. The CRF starts anew if the parts or `crop_size` differ.
    """
    old = PoseSpec.of(model)
    spec = replace(old, skeleton=poses.skeleton, whole_pictures=poses.whole_pictures)
    parts = _parts(spec)
    same_crf = _same_crf(old, replace(spec, crop_size=crop_size or old.crop_size))

    def clone(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if isinstance(layer, Keypoints):
            return Keypoints(spec)
        if isinstance(layer, HeatmapHead) and layer.name in parts:
            config["filters"] = len(parts[layer.name])
        if isinstance(layer, MeanFieldPartCRF) and not same_crf:
            config["kept_pairs"] = None
        return type(layer).from_config(config)

    copy = keras.models.clone_model(model, clone_function=clone)
    joints = len(spec.skeleton.joints)
    losses = {
        name: HeatmapLoss(loss.error, joints if loss.joints else 0, loss.joint_weight)
        for name, loss in model.loss.items()
    }
    optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
    adapted = _at_size(assemble(copy.input, copy.output, spec, losses, optimizer), spec, crop_size)
    take_weights(adapted, model)
    if not same_crf:
        initialize_crf(adapted, poses, augmentation or Augmentation())
    return adapted


def take_weights(model: keras.Model, trained: keras.Model) -> float:
    """Copies each weight that fits a layer of the same name. Returns their share of `model`'s."""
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
    """Changes, in place, the type that layers compute in. Call it before `fit` or `predict`."""
    for layer in model.layers:
        layer.dtype_policy = policy
