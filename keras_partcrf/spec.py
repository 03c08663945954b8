"""What a model takes and gives: all that the pipeline and the estimator need to know of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

KEYPOINTS = "keypoints"
"""The name of a model's last output, and of the layer that holds its `PoseSpec`."""

CRF = "crf"

SILHOUETTE = "S"
"""In place of kinds of parts: a single map, of all the joints and rigid parts at once."""


@dataclass(frozen=True)
class MapSet:
    """One of a model's heatmap outputs.

    Attributes:
        name: The output's name.
        kinds: Its parts: any of J (joints), R (rigid parts) and B (the body), in that order.
            Or `SILHOUETTE`.
        everyone: Whether it shows all the people in the crop, or the person of interest alone.
        background: Whether a last map shows where no part is.
    """

    name: str
    kinds: str = "JR"
    everyone: bool = False
    background: bool = False

    def __post_init__(self) -> None:
        in_order = "".join(kind for kind in "JRB" if kind in self.kinds)
        if not self.kinds or self.kinds not in (in_order, SILHOUETTE):
            raise InputError(
                f"A stage's parts are some of J, R and B, in that order. Received: {self.kinds!r}"
            )

    def parts(self, skeleton: Skeleton) -> list[str]:
        """The name of each map."""
        names = {
            "J": skeleton.joints,
            "R": [limb.name for limb in skeleton.limbs],
            "B": ["(body)"],
            SILHOUETTE: ["(silhouette)"],
        }
        parts = [name for kind in self.kinds for name in names[kind]]
        return [*parts, "(background)"] if self.background else parts


@dataclass(frozen=True)
class PoseSpec:
    """The contract between a model and its data.

    Attributes:
        skeleton: The joints and rigid parts.
        crop_size: The side of the square input, in pixels.
        map_size: The side of the heatmaps, in cells.
        outputs: The heatmap outputs, the final answer last.
        sigma: A joint's standard deviation, in cells.
        whole_pictures: The subject is the whole picture, so there is nobody to find in it.
    """

    skeleton: Skeleton
    crop_size: int
    map_size: int
    outputs: tuple[MapSet, ...] = (MapSet("heatmaps"),)
    sigma: float = 1.5
    whole_pictures: bool = False

    @classmethod
    def of(cls, model: Any) -> PoseSpec:
        """The spec of a model that ends in a `layers.Keypoints`."""
        for layer in model.layers:
            if layer.name == KEYPOINTS and hasattr(layer, "spec"):
                return layer.spec
        raise InputError(f"The model {model.name!r} is not a pose model: it has no Keypoints layer")

    def get_config(self) -> dict[str, Any]:
        return asdict(self) | {"skeleton": self.skeleton.get_config()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> PoseSpec:
        parsed = {
            "skeleton": Skeleton.from_config(config["skeleton"]),
            "outputs": tuple(MapSet(**output) for output in config["outputs"]),
        }
        return cls(**{**config, **parsed})
