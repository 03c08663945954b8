"""Compiles the op and converts the shipped model. Everything else is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
CUSTOM_OPS = ROOT / "custom_ops"
CONVERT = """
from keras_partcrf.export.litert import convert_beside
from keras_partcrf.model_paths import SHIPPED_FILE

convert_beside(SHIPPED_FILE)
"""
MAKE_TARGETS = {
    "keras_partcrf.ops.libpartcrf": "library",
    "keras_partcrf.ops.libpartcrf_gpu": "gpu-library",
}


def can_build_for_gpu() -> bool:
    if os.environ.get("PARTCRF_CUDA") == "0" or not shutil.which("nvcc"):
        return False
    import tensorflow as tf

    return tf.test.is_built_with_cuda()


class BuildOps(build_ext):
    """Builds libraries that TensorFlow loads; they are not Python modules."""

    def finalize_options(self) -> None:
        if not can_build_for_gpu():
            self.distribution.ext_modules = self.distribution.ext_modules[:1]
        super().finalize_options()

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split("."))) + ".so"

    def build_extension(self, extension: Extension) -> None:
        if not shutil.which("make"):
            raise CompileError("Compiling the op needs make and a C++17 compiler on the PATH.")
        library = Path(self.get_ext_fullpath(extension.name)).resolve()
        library.parent.mkdir(parents=True, exist_ok=True)
        # Make can't take spaces in a target's path, so it builds under a relative one.
        folder = Path("..", "build", "package")
        # It builds anew each time, since it cannot see that TensorFlow or a flag has changed.
        command = ["make", "-B", f"-j{os.cpu_count() or 1}", MAKE_TARGETS[extension.name]]
        settings = [f"PYTHON={sys.executable}", f"BUILD={folder}", f"DESTINATION={folder}"]
        if subprocess.run([*command, *settings], cwd=CUSTOM_OPS, check=False).returncode:
            raise CompileError(f"Could not compile {library.name}; the compiler's words are above.")
        shutil.copy(CUSTOM_OPS / folder / library.name, library)


class BuildPackage(build_py):
    """Adds the shipped model's LiteRT file, which keeps a second copy of the weights out of git."""

    def run(self) -> None:
        super().run()
        settings = {"KERAS_BACKEND": "tensorflow", "PYTHONDONTWRITEBYTECODE": "1"}
        folder = ROOT if self.editable_mode else self.build_lib
        subprocess.run(
            [sys.executable, "-c", CONVERT], cwd=folder, env=os.environ | settings, check=True
        )


class PlatformWheel(bdist_wheel):
    """Tags the wheel for any Python 3, since the libraries use none of its C API."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[
        Extension(name, sources=[], optional=target == "gpu-library")
        for name, target in MAKE_TARGETS.items()
    ],
    cmdclass={"build_ext": BuildOps, "build_py": BuildPackage, "bdist_wheel": PlatformWheel},
)
