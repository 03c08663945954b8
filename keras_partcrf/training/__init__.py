"""Training runs with a budget, checkpoints, TensorBoard and any `tf.distribute` strategy."""

from keras_partcrf.training.hardware import MultiDeviceStrategy, MultiWorkerStrategy
from keras_partcrf.training.run import train
from keras_partcrf.training.supervisor import DivergedError

__all__ = ["DivergedError", "MultiDeviceStrategy", "MultiWorkerStrategy", "train"]
