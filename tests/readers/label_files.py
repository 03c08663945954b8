"""Small label files of each format, written as their specifications describe them."""

import json

import numpy as np
import scipy.io
import yaml
from PIL import Image

NAN = np.nan
DEEPLABCUT = """\
scorer,lab,lab,lab,lab,lab,lab
bodyparts,snout,snout,leftear,leftear,rightear,rightear
coords,x,y,x,y,x,y
labeled-data/a/img0.png,1.5,2.25,3,4,5,6
labeled-data/a/img1.png,7,8,,,11,12.5
"""
DEEPLABCUT_POINTS = [[[1.5, 2.25], [3, 4], [5, 6]], [[7, 8], [NAN, NAN], [11, 12.5]]]


def write_picture(path, size=(40, 20), orientation=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if orientation:
        options["exif"] = exif = Image.Exif()
        exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(path, **options)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def write_json(path, content):
    return write_text(path, json.dumps(content))


def coco_content(joints, people, **category):
    """`people` holds (picture's name, flat x y v, any other fields)."""
    ids = {name: 10 + at for at, name in enumerate(dict.fromkeys(row[0] for row in people))}
    return {
        "images": [{"id": number, "file_name": name} for name, number in ids.items()],
        "annotations": [
            {"id": at, "image_id": ids[name], "category_id": 1, "keypoints": list(points)} | fields
            for at, (name, points, fields) in enumerate(people, 1)
        ],
        "categories": [{"id": 1, "name": "thing", "keypoints": list(joints), **category}],
    }


def write_coco(path, joints, names=("a.jpg",), **category):
    """A subject for each name, whose joint j is at (j, its row)."""
    people = [
        (name, [x for joint in range(len(joints)) for x in (joint, row, 2)], {})
        for row, name in enumerate(names)
    ]
    return write_json(path, coco_content(joints, people, **category))


def write_yolo(folder, lines, **config):
    """`lines` maps `train/a` to the text of labels/train/a.txt."""
    for name, text in lines.items():
        write_picture(folder / "images" / f"{name}.jpg")
        write_text(folder / "labels" / f"{name}.txt", text)
    return write_text(folder / "data.yaml", yaml.safe_dump({"train": "images/train"} | config))


def structs(*rows):
    """A MATLAB 1 x N structure array."""
    array = np.empty((1, len(rows)), [(key, object) for key in rows[0]])
    for at, row in enumerate(rows):
        array[0, at] = tuple(row.values())
    return array


def write_mat(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, variables)
    return path
