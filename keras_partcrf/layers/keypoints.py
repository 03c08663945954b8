from collections.abc import Mapping
from typing import Any, Self

import keras
from keras import ops

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.decoding import blurred, decode_heatmaps
from keras_partcrf.layers.finder import Finder
from keras_partcrf.layers.targets import pixels_to_cells
from keras_partcrf.spec import KEYPOINTS, PoseSpec

FORMAT_VERSION = 2


@keras.saving.register_keras_serializable(package="keras_partcrf")
class Keypoints(keras.layers.Layer):
    """Ends a pose model: decodes its joints, and carries all else that its file must hold.

    Args:
        spec: The skeleton and the sizes of the crop and of the maps.
        finder: The head that finds subjects with the model's trunk. It runs on whole images, so
            it has no place among the layers that a crop passes through.
        architecture: The fields of `models.Architecture` that built the model.

    Call shapes: heatmaps [B, H, W, P], joints first, to [B, J, 3]: x and y in the crop's pixels,
    and a score.

    Example:
        >>> Keypoints(PoseSpec(Skeleton.lsp(), 128, 32))(np.zeros((2, 32, 32, 14))).shape
        TensorShape([2, 14, 3])
    """

    def __init__(
        self,
        spec: PoseSpec,
        name: str = KEYPOINTS,
        finder: Finder | None = None,
        architecture: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, autocast=False, **kwargs)
        self.spec = spec
        self.finder = finder
        self.architecture = architecture and dict(architecture)

    def build(self, shape: tuple[int, ...]) -> None:
        """The finder is built on the trunk's features, not on these maps."""

    def call(self, heatmaps: Tensor) -> Tensor:
        spec = self.spec
        joints = ops.cast(heatmaps[..., : len(spec.skeleton.joints)], "float32")
        if spec.smoothing:
            sigmas = [spec.smoothing * sigma for sigma in spec.joint_sigmas]
            cells = decode_heatmaps(blurred(joints, sigmas))[0]
            scores = ops.clip(ops.max(joints, axis=(1, 2)), 0.0, 1.0)
        else:
            cells, scores = decode_heatmaps(joints)
        points = pixels_to_cells(cells, heatmaps.shape[1], spec.crop_size)
        return ops.concatenate([points, scores[..., None]], axis=-1)

    def compute_output_spec(self, heatmaps: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((heatmaps.shape[0], len(self.spec.skeleton.joints), 3), "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "spec": self.spec.get_config(),
            "finder": keras.saving.serialize_keras_object(self.finder),
            "architecture": self.architecture and dict(self.architecture),
            "format_version": FORMAT_VERSION,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"The model has format {version}: upgrade keras_partcrf to open it")
        finder = keras.saving.deserialize_keras_object(config.pop("finder", None))
        return cls(PoseSpec.from_config(config.pop("spec")), finder=finder, **config)
