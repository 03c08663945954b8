"""Models for other runtimes: TensorFlow Serving and LiteRT."""

from keras_partcrf.export.litert import export_litert
from keras_partcrf.export.saved_model import export_saved_model

__all__ = ["export_litert", "export_saved_model"]
