"""Imports run one way, and the lower layers load no framework."""

import ast

from tests.helpers import ROOT, python

LAYERS = [
    {"errors", "geometry", "skeleton", "spec", "poses", "model_paths", "devices"},
    {"io"},
    {"data"},
    {"evaluation", "drawing"},
    {"estimator"},
    {"layers", "ops"},
    {"models", "pipeline"},
    {"training", "export"},
    {"cli", "__main__"},
]


def imported_parts(node):
    """What a module imports from the package, apart from names for type checkers alone."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom) and node.module.startswith("keras_partcrf"):
        yield from (f"{node.module}.{name.name}".split(".")[1] for name in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported_parts(child)


def test_each_part_imports_from_its_own_layer_or_below():
    height = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    package, upwards = ROOT / "keras_partcrf", []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = height[path.relative_to(package).with_suffix("").parts[0]]
        parts = imported_parts(ast.parse(path.read_text()))
        upwards += [f"{path.relative_to(package)}: {x}" for x in parts if height[x] > own]
    assert not upwards


def test_reading_predicting_scoring_and_drawing_load_no_framework(figures):
    code = """
import sys
import skimage.data
from keras_partcrf import PoseEstimator, data, drawing, evaluation

labels = data.load(sys.argv[1])
evaluation.evaluate(labels, labels.keypoints)
photo = skimage.data.astronaut()
for estimator in PoseEstimator.load("base", mirror=True), PoseEstimator.load("fast"):
    drawing.draw_poses(photo, estimator.detect(photo))
    list(estimator.track([photo, photo], fps=30))
print(sorted({"keras", "tensorflow", "jax", "matplotlib"} & set(sys.modules)))
"""
    assert python("-c", code, figures).strip() == "[]"
