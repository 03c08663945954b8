"""Parsing label files, with every failure turned into a message that names the file."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import yaml

from keras_partcrf.errors import InputError

_LARGEST_NUMBER = 1e12
_MOST_YAML_VALUES = 10**6


class _PlacedError(InputError):
    """Its message names a file already."""


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that a joint may be called `1`, `01` or `no`."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts values as aliases repeat them, by which a few lines can stand for billions."""
        node: Any = super().compose_node(parent, index)
        node.values = getattr(node, "values", 1)
        if parent is not None:
            parent.values = getattr(parent, "values", 1) + node.values
            if parent.values > _MOST_YAML_VALUES:
                raise InputError(f"more than {_MOST_YAML_VALUES:,} values")
        return node


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turns what a damaged file raises into an InputError that starts with `place`."""
    try:
        yield
    except _PlacedError:
        raise
    except InputError as error:
        placed = str(error).startswith(str(place))
        raise _PlacedError(error if placed else f"{place}: {error}") from None
    except UnicodeDecodeError:
        raise _PlacedError(f"{place}: not UTF-8 text. Save it again as UTF-8") from None
    except RecursionError:
        raise _PlacedError(f"{place}: nested too deeply") from None
    except OSError as error:
        raise _PlacedError(f"{place}: {error.strerror or error}") from None
    except KeyError as error:
        raise _PlacedError(f"{place}: {error} is missing") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise _PlacedError(f"{place}: not laid out as expected ({error})") from error


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path, **options: Any) -> Any:
    with reading(path):
        try:
            return json.loads(read_text(path), **options)
        except json.JSONDecodeError as error:
            place = f"{path}, line {error.lineno}, column {error.colno}"
            raise InputError(f"{place}: not valid JSON ({error.msg})") from None


def read_yaml(path: Path) -> Any:
    """Lists, dictionaries, None and strings. Numbers stay strings."""
    with reading(path):
        try:
            return yaml.load(read_text(path), _TextLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}, line {mark.line + 1}" if mark else path
            cause = getattr(error, "problem", error)
            raise InputError(f"{place}: not valid YAML ({cause})") from None


def read_mat(path: Path) -> dict[str, Any]:
    """A MATLAB file's variables, unsqueezed, with structures as objects."""
    import scipy.io  # Slow to import, and most formats do without it.

    with reading(path), path.open("rb") as file:
        try:
            return scipy.io.loadmat(file, struct_as_record=False)
        except NotImplementedError:
            raise InputError("a MATLAB 7.3 file. Save it again with `save -v7`") from None
        except Exception as error:  # SciPy raises errors of a dozen kinds on damaged files.
            raise InputError(f"a damaged MATLAB file ({error})") from None


def numbers(values: Any, shape: Sequence[int], name: str) -> np.ndarray:
    """A field as floats of this shape, with NaN for null."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be numbers ({error})") from None
    if array.size != np.prod(shape):
        expected = " x ".join(map(str, shape)) or "1"
        raise InputError(f"`{name}` has {array.size} numbers, and should have {expected}")
    if (np.abs(array) > _LARGEST_NUMBER).any():
        raise InputError(f"`{name}` has a number that is infinite or far too large")
    return array.reshape(shape)
