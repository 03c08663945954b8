"""The settings that built a model, as its file keeps them."""

import dataclasses
from typing import Any

import keras

from keras_partcrf.layers import PickPatches, PReLUConv, TransformerBlock
from keras_partcrf.models.presets import CPM_TRUNK, PAPER_TRUNK, PRESETS, Architecture
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec

OWN_TRUNK = "own"
"""Stands in a file's settings for a trunk that was given as a Keras model."""

_DINOV2_BY_WIDTH = {384: "small", 768: "base", 1024: "large"}


def settings_of(architecture: Architecture) -> dict[str, Any]:
    """Its fields as plain values, without a preset's recipe."""
    settings = {x.name: getattr(architecture, x.name) for x in dataclasses.fields(Architecture)}
    return settings if isinstance(architecture.trunk, str) else settings | {"trunk": OWN_TRUNK}


def architecture_of(model: keras.Model) -> Architecture | None:
    """The settings that built a model, or None if `build` did not make it.

    Args:
        model: A pose model.

    Example:
        >>> architecture_of(model).stages
        ('JR', 'JR')
    """
    settings = model.get_layer(KEYPOINTS).architecture or _read_from_layers(model)
    if not settings:
        return None
    plain: dict[str, Any] = {
        k: tuple(x) if isinstance(x, list | tuple) else x for k, x in settings.items()
    }
    spec = PoseSpec.of(model)
    # A model made from another may have another size, or lack its CRF.
    plain |= {"crop_size": spec.crop_size} | ({} if CRF in spec.stages else {"crf": "none"})
    return Architecture(**plain)


def _read_from_layers(model: keras.Model) -> dict[str, Any] | None:
    """The migration from format 1, whose files kept no settings."""
    layers, spec = {layer.name: layer for layer in model.layers}, PoseSpec.of(model)
    if model.name != "pose_model" or "stage1_conv1" not in layers or not model.compiled:
        return None
    count = sum(f"stage{number}_conv1" in layers for number in range(1, len(layers)))
    kinds = {output.name: output.kinds for output in spec.outputs}
    stages = [f"stage{n}" if f"stage{n}" in kinds else spec.stages[-1] for n in range(1, count + 1)]
    settings = {
        "stages": [kinds[name] for name in stages],
        "joint_weights": [model.loss[name].joint_weight for name in stages],
        "intermediate_losses": "stage1" in kinds,
        "error": model.loss[stages[-1]].error,
        "crf": "none",
    }
    if "shared_conv1" in layers:
        width = layers["shared_conv1"].filters
        return settings_of(PRESETS[CPM_TRUNK]) | settings | {"width": width}
    if crf := layers.get(CRF):
        settings |= {"crf": "lattice" if crf.uses_op else "spectral"}
        settings |= {"crf_iterations": crf.iterations}
    convs = [x for x in model.layers if isinstance(x, PReLUConv) and "stage1_" in x.name]
    return (settings | _trunk_settings(layers)) | {
        "width": convs[0].filters,
        "stage_kernels": [conv.kernel_size for conv in convs],
        "weight_decay": convs[0].weight_decay,
        "cascaded": count == 1 or "stage1_join" in layers,
    }


def _trunk_settings(layers: dict[str, keras.Layer]) -> dict[str, Any]:
    if blocks := [x for x in layers.values() if isinstance(x, TransformerBlock)]:
        size = _DINOV2_BY_WIDTH.get(layers["trunk_patches"].width, "small")
        shares = [x.share for x in layers.values() if isinstance(x, PickPatches)]
        return {
            "trunk": f"facebook/dinov2-{size}",
            "trunk_depth": len(blocks),
            "frozen_blocks": sum(not block.trainable for block in blocks),
            "kept_patches": min(shares, default=1.0),
        }
    blocks = [x for name, x in layers.items() if "_layer" in name and name.endswith("_conv1")]
    if not blocks:
        return {"trunk": PAPER_TRUNK, "view_size": 0, "box_mask": False, "fine_joints": False}
    depth = 18 if "trunk_layer1_2_conv1" not in layers else 34
    if "trunk_layer1_0_conv3" in layers:
        depth = 101 if "trunk_layer3_6_conv1" in layers else 50
    return {
        "trunk": f"timm/resnet{depth}.a1_in1k",
        "trunk_depth": sum(block.name.endswith("_0_conv1") for block in blocks),
        "frozen_blocks": sum(not block.trainable for block in blocks),
    }
