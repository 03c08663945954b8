"""Trains small variants for the same steps: `python -m benchmarks.ablations DATA [NAME...]`.

DATA holds the folders `lsp` and `lspet`.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.accuracy import stage_scores
from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator, data, training

SMALL = {"preset": "resnet", "trunk_depth": 2, "frozen_blocks": 2, "crop_size": 96, "width": 32}
SMALL |= {"view_size": 0, "crf": "none", "epochs": 0.6, "learning_rate": 4e-3}
SMALL |= {"augmentation": data.Augmentation(cut=0.0)}
VARIANTS = {
    "1xJ": SMALL | {"stages": ("J",)},
    "4xJ": SMALL | {"stages": 4 * ("J",)},
    "4xJR": SMALL | {"stages": 4 * ("JR",)},
    "1xJ+CRF": SMALL | {"stages": ("J",), "crf": "spectral", "crf_start": 0.3},
    "cpm": {
        "preset": "cpm",
        "stages": 3 * ("J",),
        "epochs": 1,
        "crop_size": 80,
        "width": 16,
        "learning_rate": 1.5e-3,
        "warmup_steps": 50,
        "linear_decay": True,
        "augmentation": data.Augmentation(stray=0.0, cut=0.0),
    },
}


def main(folder: str, *names: str) -> None:
    poses = data.load([Path(folder, "lsp"), Path(folder, "lspet")])
    test, rows = data.load(Path(folder, "lsp"), "test"), []
    for name in names or VARIANTS:
        with tempfile.TemporaryDirectory() as run:
            estimator = PoseEstimator.load(training.train(poses, run, **VARIANTS[name]))
        scores = stage_scores(estimator, test)
        rows.append([name, ", ".join(f"{each.mean():.1f}" for each in scores.values())])
    print_table(["Variant", "LSP test PCK@0.2 after each stage"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
