"""Loads the compiled op on first use."""

import ctypes
import functools
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import tensorflow as tf

CPU_LIBRARY = Path(__file__).with_name("libpartcrf.so")
GPU_LIBRARY = Path(__file__).with_name("libpartcrf_gpu.so")

_REBUILD = (
    "With make and a C++17 compiler installed, run `pip install --no-build-isolation .` in the "
    "source folder (with -e for an editable install)."
)
_loading = threading.Lock()


def load_library() -> ModuleType:
    """Registers the ops with TensorFlow and returns their raw wrappers.

    Filtering calls this by itself. Call it before `tf.saved_model.load` of a model on the lattice.

    Raises:
        ImportError: The library is missing or doesn't suit this machine.

    Example:
        >>> wrappers = load_library()
    """
    # TensorFlow hands the wrappers only to the first call that loads a library.
    with _loading:
        return _load_once()


def set_threads(count: int) -> None:
    """Sets the op's CPU threads, which at first follow TensorFlow's intra-op setting.

    Args:
        count: Zero means `TF_NUM_INTRAOP_THREADS`, or else every core. Results don't depend on it.

    Example:
        >>> set_threads(0)
    """
    if count < 0:
        raise ValueError(f"`count` must not be negative, received {count}")
    load_library()
    _pass_threads(count)


def _pass_threads(count: int) -> None:
    ctypes.CDLL(str(CPU_LIBRARY)).PartcrfSetThreads(count)


@functools.cache
def _load_once() -> ModuleType:
    raw_ops = open_library(CPU_LIBRARY)
    _pass_threads(tf.config.threading.get_intra_op_parallelism_threads())
    if gpus := tf.config.get_visible_devices("GPU"):
        register_gpu_kernels(GPU_LIBRARY, [int(gpu.name.rpartition(":")[2]) for gpu in gpus])
    return raw_ops


def register_gpu_kernels(path: Path, devices: Iterable[int]) -> None:
    """Registers a library's kernels if they can run on all these CUDA devices, or else warns.

    TensorFlow places an op that has no GPU kernel on the CPU.
    """
    try:
        _open_gpu_library(path, devices).PartcrfRegisterGpuKernels()
    except (ImportError, OSError) as error:
        warnings.warn(
            f"The op will run on the CPU: {error}. Building it for the GPU needs nvcc on the PATH, "
            f"from a CUDA release that suits the GPU and its driver. {_REBUILD}",
            stacklevel=1,
        )


def _open_gpu_library(path: Path, devices: Iterable[int]) -> ctypes.CDLL:
    if not path.exists():
        raise ImportError("its GPU library is not compiled")
    library = ctypes.CDLL(str(path))
    library.PartcrfTensorFlowVersion.restype = library.PartcrfWhyUnusable.restype = ctypes.c_char_p
    # Another release may have all the same symbols, and yet lay its classes out differently.
    if (version := library.PartcrfTensorFlowVersion().decode()) != tf.__version__:
        raise ImportError(
            f"its GPU library was built for TensorFlow {version}, and this is {tf.__version__}"
        )
    for device in devices:
        if reason := library.PartcrfWhyUnusable(device):
            raise ImportError(f"its GPU library cannot run on GPU {device} ({reason.decode()})")
    return library


def open_library(path: Path) -> ModuleType:
    """Loads one library, or raises an `ImportError` that names the cause and the cure."""
    if not path.exists():
        raise ImportError(f"The permutohedral op is not compiled: {path} is missing. {_REBUILD}")
    try:
        return tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        raise ImportError(
            f"The permutohedral op does not load into TensorFlow {tf.__version__}: it is damaged, "
            f"or was built for another system or TensorFlow ({error.message}). {_REBUILD}"
        ) from error
