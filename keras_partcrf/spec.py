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
FINDER = "finder"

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
        whole_pictures: The subject is always the whole image. Only files of format 1 say so.
        sigma_shares: Each joint's standard deviation over `sigma`, if they differ.
        smoothing: How much heatmaps are blurred before their peaks are read, in joint sigmas.
        box_mask: Whether a crop is black beside its box, which tells the subject from a neighbour.
        fast_size: A second, smaller crop size that the weights are trained at, or 0.
        view_size: The side of the finder's view of a whole image, or 0 with no finder.

    Example:
        >>> spec = PoseSpec(Skeleton.coco(), crop_size=128, map_size=32)
        >>> spec.stages
        ['heatmaps']
    """

    skeleton: Skeleton
    crop_size: int
    map_size: int
    outputs: tuple[MapSet, ...] = (MapSet("heatmaps"),)
    sigma: float = 1.5
    whole_pictures: bool = False
    sigma_shares: tuple[float, ...] = ()
    smoothing: float = 0.0
    box_mask: bool = False
    fast_size: int = 0
    view_size: int = 0

    @property
    def joint_sigmas(self) -> tuple[float, ...]:
        """Each joint's standard deviation. Narrowing stops at one cell."""
        shares = self.sigma_shares or (1.0,) * len(self.skeleton.joints)
        return tuple(max(share * self.sigma, min(self.sigma, 1.0)) for share in shares)

    @property
    def stages(self) -> list[str]:
        """The outputs that have joints, the final answer last."""
        return [output.name for output in self.outputs if "J" in output.kinds]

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
            "sigma_shares": tuple(config.get("sigma_shares", ())),
        }
        return cls(**{**config, **parsed})
