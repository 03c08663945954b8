from typing import Any, Self

import keras

from keras_partcrf.geometry import Tensor

# The families of `keras.applications` that leave preprocessing to the caller, each by an early
# layer of its own, which a model that was cut short or renamed still has. The first match counts.
_FAMILIES = {
    "conv2_block1_preact_bn": "resnet_v2",
    "conv2_block1_concat": "densenet",
    "conv2_block1_add": "resnet",
    "block1_conv1_bn": "xception",
    "block1_conv1": "vgg16",
    "bn_Conv1": "mobilenet_v2",
    "conv_dw_1": "mobilenet",
    "mixed0": "inception_v3",
    "mixed_5b": "inception_resnet_v2",
    "stem_bn1": "nasnet",
}


@keras.saving.register_keras_serializable(package="keras_partcrf")
class Backbone(keras.layers.Layer):
    """Any Keras model from images to a feature map, as a trunk.

    A model of `keras.applications` gets its family's `preprocess_input`. Any other gets RGB from
    0 to 255. It always runs in inference mode, so batch normalisation keeps its statistics, and
    `FineTuningAdam` moves its weights at the trunk's rate.

    Args:
        network: The model.

    Example:
        >>> network = keras.applications.MobileNetV2(include_top=False, weights=None)
        >>> Backbone(network)(np.zeros((1, 64, 64, 3))).shape
        TensorShape([1, 2, 2, 1280])
    """

    def __init__(self, network: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network

    def build(self, shape: tuple[int, ...]) -> None:
        if not self.network.built:
            self.network(keras.Input(batch_shape=shape))
        for weight in self.network.weights:
            weight.in_trunk = True

    def call(self, images: Tensor) -> Tensor:
        names = {layer.name for layer in self.network.layers}
        if family := next((x for name, x in _FAMILIES.items() if name in names), None):
            images = getattr(keras.applications, family).preprocess_input(images)
        return self.network(images, training=False)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"network": keras.saving.serialize_keras_object(self.network)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"network": keras.saving.deserialize_keras_object(config["network"])})
