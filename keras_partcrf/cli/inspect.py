"""partcrf inspect"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from keras_partcrf.cli import options
from keras_partcrf.errors import InputError
from keras_partcrf.model_paths import names_a_model

if TYPE_CHECKING:
    from keras_partcrf.data import PoseSet

_SAMPLES = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="DATA|MODEL", help="labels, or a model's file, folder or name")
    add("--out", type=Path, required=True, metavar="DIR", help="where the pictures go")
    add("--skeleton", metavar="FILE", help="for DATA: limbs and symmetries")
    options.add_class(parser)
    add("--preset", default="base", help="for DATA: whose augmentation to draw (default: base)")
    add("--picture", metavar="FILE", help="for MODEL: the heatmaps' picture (default: a sample)")


def run(arguments: argparse.Namespace) -> None:
    if names_a_model(arguments.source):
        _inspect_model(arguments.source, arguments.picture, arguments.out)
    else:
        _inspect_data(arguments)


def _inspect_data(arguments: argparse.Namespace) -> None:
    from keras_partcrf import data

    poses = data.load(arguments.source, "all", arguments.skeleton, arguments.class_name)
    report = data.checks.survey(poses)
    print(report, flush=True)
    if report.faults:
        raise InputError("Mend these faults, and the samples will be drawn")
    try:
        training = data.load(arguments.source, "train", arguments.skeleton, arguments.class_name)
        print(f"Subjects that train: {len(training)}", flush=True)
    except InputError as error:
        print(f"These labels cannot train a model: {error}", flush=True)
    _draw_samples(poses, arguments.preset, arguments.out / "samples.png")


def _draw_samples(poses: PoseSet, preset_name: str, path: Path) -> None:
    from keras_partcrf import data, models
    from keras_partcrf.drawing.poses import sheet
    from keras_partcrf.drawing.samples import sample_panels, save_picture
    from keras_partcrf.spec import KEYPOINTS, MapSet, PoseSpec

    preset = models.preset(preset_name)
    shown = MapSet("targets", preset.stages[-1])
    size = preset.crop_size // 4
    spec = PoseSpec(poses.skeleton, preset.crop_size, size, (shown,), models.joint_sigma(size))
    crops, targets = next(
        data.batches(poses, spec, _SAMPLES, preset.augmentation).as_numpy_iterator()
    )
    samples = zip(crops, targets[KEYPOINTS], targets[shown.name], strict=True)
    panels = [panel for sample in samples for panel in sample_panels(*sample, poses.skeleton)]
    save_picture(sheet(panels, 8), path)
    print(f"Drew {path}")


def _inspect_model(source: str, picture: str | None, out: Path) -> None:
    import skimage.data

    from keras_partcrf import models
    from keras_partcrf.drawing import crf as drawing
    from keras_partcrf.estimator import PoseEstimator
    from keras_partcrf.io.images import read_image

    estimator = PoseEstimator.load(source)
    crf, spec = models.crf_of(estimator.model), estimator.network.spec
    if crf is None:
        raise InputError(f"{source} has no CRF to draw")
    crop = estimator.main_crop(read_image(picture) if picture else skimage.data.astronaut())
    maps = estimator.model(crop[None], training=False)
    before, after = (maps[output.name][0].numpy() for output in spec.outputs[-2:])
    names = spec.outputs[-1].parts(spec.skeleton)
    out.mkdir(parents=True, exist_ok=True)
    drawing.draw_influence(crf, names, out / "influence.png")
    drawing.draw_kernels(crf, names, out / "kernels.png")
    drawing.draw_heatmaps(crop / 255, before, after, names, out / "heatmaps.png")
    print(f"Drew influence.png, kernels.png and heatmaps.png in {out}")
