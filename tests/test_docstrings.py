"""Every public name has its arguments and an example that runs."""

import contextlib
import doctest
import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import keras
import numpy as np
import PIL.Image
import pytest
import skimage.data
import tensorflow as tf

import keras_partcrf
from examples.stick_figures import write_set
from keras_partcrf import PoseEstimator, data, models
from keras_partcrf.io.sources import Source
from keras_partcrf.io.video import Video
from keras_partcrf.spec import PoseSpec
from tests.helpers import ROOT, TINY
from tests.io.clips import write_clip

PACKAGE = keras_partcrf.__name__
TRAINS_EXPORTS_OR_DOWNLOADS = re.compile(r'(train|\.fit|export_\w+|WorkerStrategy)\(|build\("base"')
NAMED_ELSEWHERE = [
    "spec.PoseSpec",
    "drawing.reports.plot_curves",
    "drawing.reports.plot_worst_cases",
]
KERAS_ARGUMENTS = {"name", "kwargs"}
# A base class, which does nothing until it is subclassed.
ABSTRACT = {"layers.crf.Kernel"}


def exported(package):
    return {name: getattr(package, name) for name in getattr(package, "__all__", [])}


def packages():
    files = (ROOT / PACKAGE).rglob("__init__.py")
    names = sorted(".".join(file.parent.relative_to(ROOT).parts) for file in files)
    return map(importlib.import_module, names)


def names_in_the_manual():
    """Those in the first column of each table, under the heading's package if it is one."""
    for section in (ROOT / "docs/api.md").read_text().split("\n## ")[1:]:
        heading = re.match(r"`(\w+)`", section)
        prefix = f"{heading[1]}." if heading and heading[1] != PACKAGE else ""
        cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        owner = ""
        for name in re.findall(r"`([\w.]+)[^`]*`", cells):
            if name.startswith("."):
                yield owner + name
            else:
                yield (owner := prefix + name)


def public_names():
    """Each function or class once, under the first name that leads to it."""
    names = [f"{x.__name__}.{name}" for x in packages() for name in exported(x)]
    names += [f"{PACKAGE}.{name}" for name in [*NAMED_ELSEWHERE, *names_in_the_manual()]]
    names += [f"{PACKAGE}.PoseEstimator.{x}" for x in vars(PoseEstimator) if not x.startswith("_")]
    first = {}
    for name in names:
        value = pkgutil.resolve_name(name)
        if inspect.isroutine(value) or inspect.isclass(value):
            first.setdefault(value, name.removeprefix(f"{PACKAGE}."))
    return {name: value for value, name in first.items()}


PUBLIC = public_names()


def arguments_and_text(value):
    """A class has the arguments and the docstrings of its bases in this package too."""
    owners = [x for x in getattr(value, "__mro__", [value]) if x.__module__.startswith(PACKAGE)]
    text = "\n".join((x.__doc__ or "").partition("Example:")[0] for x in owners)
    if inspect.isclass(value):
        own = [vars(x)["__init__"] for x in owners if "__init__" in vars(x)]
        names = set(inspect.signature(own[0]).parameters) if own else set()
        return names - (KERAS_ARGUMENTS if hasattr(value, "get_config") else set()), text
    return set(inspect.signature(value).parameters), text


@pytest.fixture(scope="module")
def usual_names(tmp_path_factory):
    """What docs/api.md says that examples take for granted, in a folder of the files they name."""
    with contextlib.chdir(tmp_path_factory.mktemp("examples")):
        photo = skimage.data.astronaut()
        PIL.Image.fromarray(photo).save("photo.jpg")
        write_clip(Path("clip.mp4"), [photo[::4, ::4].copy()] * 2)
        write_set(Path("more_labels"), count=4, side=64, seed=1)
        labels = data.load(write_set(Path("my_labels"), count=30, side=64))
        results = [
            {"file_name": path, "keypoints": np.insert(points, 2, 1, axis=1).ravel().tolist()}
            for path, points in zip(labels.paths, labels.keypoints, strict=True)
        ]
        Path("results.json").write_text(json.dumps(results))
        model = models.build("base", labels.skeleton, **TINY)
        Path("run").mkdir()
        model.save("run/model.keras")
        names = {"labels": labels, "model": model, "estimator": PoseEstimator.load("fast")}
        names |= {"np": np, "keras": keras, "tf": tf, "PIL": PIL}
        names |= {x.__name__: x for x in (Path, PoseSpec, Source, Video)}
        yield names | exported(keras_partcrf)


def test_the_search_reaches_packages_the_manual_and_methods():
    assert {"layers.PCK", "io.video.Video", "Skeleton.coco", "PoseEstimator.track"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_described(name):
    arguments, text = arguments_and_text(PUBLIC[name])
    described = re.findall(r"^ +\**(\w+):", text, re.MULTILINE) + re.findall(r"`(\w+)`", text)
    assert not arguments - {"self", *described}


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in ABSTRACT])
def test_the_example_runs(name, usual_names):
    value = PUBLIC[name]
    text = (value.__doc__ or "").partition("Example:")[2]
    home = pkgutil.resolve_name(f"{PACKAGE}.{name}".rpartition(".")[0])
    names = usual_names | exported(home) | {value.__name__: value}
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert test.examples, "The docstring has no example"
    for example in test.examples:
        if example.options.get(doctest.SKIP):
            compile(example.source, name, "exec")
            assert TRAINS_EXPORTS_OR_DOWNLOADS.search(example.source), "This line can run"
    report = []
    doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not report, "".join(report)
