"""What the machine has, judged without loading a framework."""

import importlib.util
import os
from pathlib import Path


def gpu_present() -> bool:
    """Whether NVIDIA's driver is loaded, and the user has not hidden its GPUs."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and Path("/dev/nvidiactl").exists()


def gpu_usable() -> bool:
    """Whether CUDA's libraries are installed too, as by the `gpu` extra."""
    find = importlib.util.find_spec
    return gpu_present() and bool(find("nvidia") and find("nvidia.cudnn"))


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
