"""Named architectures, each with the recipe that trains it."""

import dataclasses
import os
from dataclasses import dataclass, replace
from typing import Any, Literal

from keras_partcrf.data.augmentation import NO_AUGMENTATION, Augmentation
from keras_partcrf.errors import InputError
from keras_partcrf.spec import SILHOUETTE

PAPER_TRUNK = "paper"
CPM_TRUNK = "cpm"


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings that build a model, which its file keeps. The defaults are those of `base`.

    Attributes:
        trunk: The backbone: a DINOv2 or a ResNet by hub name or folder, "paper", or a Keras model
            from RGB images of 0 to 255 to a feature map.
        trunk_depth: The most DINOv2 blocks or ResNet levels that are kept.
        frozen_blocks: How many of the first blocks are not trained.
        kept_patches: The share of patches that DINOv2's later blocks work on.
        crop_size: The side of a subject's crop.
        fast_size: A second, smaller crop size to train the same weights at, or 0.
        view_size: The side of the finder's view of a whole image, or 0 for no finder.
        box_mask: Whether a crop is black beside its box.
        fine_joints: Whether joints that lie close together get narrower targets, and heatmaps
            are smoothed before their peaks are read.
        stages: Each stage's maps: J joints, R rigid parts, B the body.
        width: The channels of a stage's convolutions.
        stage_kernels: Their kernel sizes.
        cascaded: Whether a stage takes the trunk's features and the last stage's maps.
        crf: "spectral", "lattice" for the paper's, or "none".
        crf_iterations: Its mean-field updates.
        error: "cross_entropy", or "squared" (Eq. 1).
        intermediate_losses: Whether every stage has a loss.
        joint_weights: The weight of each stage's joints. Other maps weigh 1.
        weight_decay: Of the convolutions' kernels.

    Example:
        >>> Architecture(crop_size=168).trunk
        'facebook/dinov2-small'
    """

    trunk: Any = "facebook/dinov2-small"
    trunk_depth: int = 12
    frozen_blocks: int = 4
    kept_patches: float = 0.45
    crop_size: int = 224
    fast_size: int = 0
    view_size: int = 336
    box_mask: bool = True
    fine_joints: bool = True

    stages: tuple[str, ...] = ("JR", "JR")
    width: int = 96
    stage_kernels: tuple[int, ...] = (3, 3)
    cascaded: bool = True
    crf: Literal["spectral", "lattice", "none"] = "spectral"
    crf_iterations: int = 3

    error: Literal["cross_entropy", "squared"] = "cross_entropy"
    intermediate_losses: bool = True
    joint_weights: tuple[float, ...] = (2.0, 4.0)
    weight_decay: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Preset(Architecture):
    """An `Architecture` with the recipe that trains it.

    Attributes:
        learning_rate: Adam's peak rate.
        trunk_rate: Multiplies the trunk's rate.
        beta_2: Adam's.
        warmup_steps: The rate rises for this many steps.
        linear_decay: Whether it then falls to 0 over the budget.
        batch_size: Crops in a step, over all devices.
        view_batch_size: Whole images in a step, for the finder.
        set_weights: For each of several sets, or for all, a factor on its share of the crops.
        coarse_size: The side of the smaller, cheaper crops that a run starts on.
        coarse_until: The share of the budget that they get.
        crf_start: The share of the budget after which the CRF joins.
        crf_alone: Whether the rest of the model then stays as it is, or trains on with the CRF.
        augmentation: How crops and views vary.

    Example:
        >>> recipe = Preset(crop_size=168, augmentation=data.Augmentation(rotation=180))
    """

    learning_rate: float = 3e-3
    trunk_rate: float = 0.03
    beta_2: float = 0.99
    warmup_steps: int = 50
    linear_decay: bool = True
    batch_size: int = 12
    view_batch_size: int = 2
    set_weights: tuple[float, ...] = (1.0,)
    coarse_size: int = 154
    coarse_until: float = 0.5
    crf_start: float = 0.9
    crf_alone: bool = True
    augmentation: Augmentation = Augmentation(empty=0.03)  # noqa: RUF009

    def __post_init__(self) -> None:
        for name in (
            "crop_size",
            "coarse_size",
            "trunk_depth",
            "width",
            "crf_iterations",
            "batch_size",
            "view_batch_size",
            "learning_rate",
        ):
            if not getattr(self, name) > 0:
                raise InputError(f"`{name}` must be above 0. Received: {getattr(self, name)}")
        for name in "coarse_until", "crf_start":
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"`{name}` must be in [0, 1). Received: {getattr(self, name)}")
        if min(self.fast_size, self.view_size) < 0:
            raise InputError(
                "`fast_size` and `view_size` must be 0 or more. "
                f"Received: {self.fast_size} and {self.view_size}"
            )
        if not 0 < self.kept_patches <= 1:
            raise InputError(f"`kept_patches` must be in (0, 1]. Received: {self.kept_patches}")
        if self.crf not in ("spectral", "lattice", "none"):
            raise InputError(f"`crf` must be spectral, lattice or none. Received: {self.crf!r}")
        if self.error not in ("cross_entropy", "squared"):
            raise InputError(f"`error` must be cross_entropy or squared. Received: {self.error!r}")
        if not (0 < self.beta_2 < 1 and self.trunk_rate >= 0 and min(self.stage_kernels) > 0):
            raise InputError(
                "`beta_2` must be in (0, 1), `trunk_rate` 0 or more, and `stage_kernels` above 0. "
                f"Received: {self.beta_2}, {self.trunk_rate} and {self.stage_kernels}"
            )
        if SILHOUETTE in self.stages:
            raise InputError(f"A stage's parts are some of J, R and B. Received: {self.stages}")
        if not self.stages or "J" not in self.stages[-1]:
            raise InputError(f"The last stage must predict joints (J). Received: {self.stages}")
        if len(self.joint_weights) != len(self.stages):
            raise InputError(
                f"`joint_weights` needs a weight for each of the {len(self.stages)} stages. "
                f"Received: {self.joint_weights}"
            )


_SECTION_4 = Preset(
    trunk=PAPER_TRUNK,
    crop_size=256,
    view_size=0,
    box_mask=False,
    fine_joints=False,
    width=128,
    stage_kernels=(7, 7, 7, 1),
    crf="none",
    error="squared",
    weight_decay=5e-4,
    learning_rate=1e-5,
    trunk_rate=1.0,
    beta_2=0.999,
    warmup_steps=0,
    linear_decay=False,
    batch_size=10,
    coarse_until=0.0,
    crf_start=0.5,
    crf_alone=False,
    augmentation=replace(
        NO_AUGMENTATION, scale=(0.5, 1.5), rotation=45.0, mirror=True, lighting=0.1
    ),
)


def _row(stages: list[str], weighted: bool = False, **changes: Any) -> Preset:
    weights = (1.0, 2.0, 3.0, 12.0, 24.0, 48.0)[: len(stages)] if weighted else (1.0,) * len(stages)
    return replace(_SECTION_4, stages=tuple(stages), joint_weights=weights, **changes)


TABLE_1 = {
    "A1": _row(["J"]),
    "B1": _row(4 * ["J"], cascaded=False, intermediate_losses=False),
    "B2": _row(4 * ["J"], intermediate_losses=False),
    "B3": _row(4 * ["J"]),
    "C1": _row(["J", "JR", "JRB", "JRB"]),
    "C2": _row(["J", "JR", "JRB", "JRB"], weighted=True),
    "D1": _row(4 * ["JR"], weighted=True),
    "E1": _row(4 * ["JRB"], weighted=True),
    "F1": _row(5 * ["JR"], weighted=True),
    "G1": _row(6 * ["JR"], weighted=True),
    "F1+SM": _row(5 * ["JR"], weighted=True, crf="lattice"),
}

PRESETS = {
    "base": Preset(),
    "fast": Preset(crop_size=140, kept_patches=0.4, crf_iterations=1),
    "resnet": Preset(
        trunk="timm/resnet18.a1_in1k",
        trunk_depth=3,
        frozen_blocks=0,
        crop_size=160,
        view_size=320,
        width=64,
        learning_rate=2e-3,
        trunk_rate=1.0,
        coarse_until=0.0,
    ),
    "paper": TABLE_1["F1+SM"],
    "cpm": _row(6 * ["J"], trunk=CPM_TRUNK, crop_size=368, learning_rate=1e-4, weight_decay=0.0),
    **TABLE_1,
}


def _for_own_trunk(network: Any) -> dict[str, Any]:
    """Its strides may not divide a coarse crop, and a fixed input size allows no finder."""
    if not hasattr(network, "layers"):
        raise InputError(
            f"`trunk` must be a name, a folder or a Keras model. Received: {network!r}"
        )
    size = (getattr(network, "input_shape", None) or [None, None])[1]
    return {"coarse_until": 0.0} | ({"crop_size": size, "view_size": 0} if size else {})


def preset(name: str | Preset = "base", **changes: Any) -> Preset:
    """A preset by name, with any of its fields changed.

    Args:
        name: A name in `PRESETS`, in any letter case, or a `Preset`.
        **changes: Any fields of `Preset`.

    Example:
        >>> preset("fast", batch_size=8).batch_size
        8
    """
    by_name = {key.lower(): value for key, value in PRESETS.items()}
    if isinstance(name, str) and name.lower() not in by_name:
        raise InputError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}")
    chosen = by_name[name.lower()] if isinstance(name, str) else name
    fields = [field.name for field in dataclasses.fields(Preset)]
    if unknown := [key for key in changes if key not in fields]:
        raise InputError(f"A preset has no {unknown[0]!r}. It has: {', '.join(fields)}")
    if isinstance(changes.get("trunk"), os.PathLike):
        changes["trunk"] = os.fspath(changes["trunk"])
    if not isinstance(changes.get("trunk", ""), str):
        changes = _for_own_trunk(changes["trunk"]) | changes
    if "stages" in changes and len(changes["stages"]) != len(chosen.stages):
        changes.setdefault("joint_weights", (chosen.joint_weights[-1],) * len(changes["stages"]))
    return replace(chosen, **changes)
