"""The dataset of `reviewing`, with its labels in other tools' formats, among things that we don't read."""

import json

from tests.review.reviewing import LABELS, PREDICTIONS, make_dataset

NAMES = ("Car", "Bus", "Van")
FORMATS = ("voc", "labelme", "coco")
FILES = {"voc": "Annotations/a.xml", "labelme": "images/a.json", "coco": "annotations/instances.json"}
OBJECT = """\r
  <object id="{number}">\r
    <name>{name}</name>\r
    <truncated>1</truncated>\r
    <colour>red</colour>\r
    <bndbox><xmin>{0}</xmin><ymin>{1}</ymin><xmax>{2}</xmax><ymax>{3}</ymax></bndbox>\r
  </object>"""


def rows_of(text):
    return [tuple(map(int, line.split())) for line in text.splitlines()]


def edges(row):
    _, xc, yc, width, height = row
    return [xc - width // 2, yc - height // 2, xc + width // 2, yc + height // 2]


def voc(rows):
    objects = [OBJECT.format(*edges(row), name=NAMES[row[0]], number=n) for n, row in enumerate(rows)]
    objects.insert(1, "\r\n  <!-- keep me -->")
    return (
        f'<?xml version="1.0"?>\r\n<annotation verified="yes">{"".join(objects)}\r\n  <z/>\r\n</annotation>'
    )


def labelme(rows):
    shapes = [
        {
            "label": NAMES[row[0]],
            "points": [edges(row)[2:], edges(row)[:2]],
            "group_id": n,
            "shape_type": "rectangle",
        }
        for n, row in enumerate(rows)
    ]
    shapes.insert(1, {"label": "keep me", "points": [[1.5, 2]], "shape_type": "point"})
    return json.dumps({"version": "5", "shapes": shapes, "imagePath": "a.png"}, indent=2)


def coco(rows, **more):
    annotations = [
        {
            "id": 10 + n,
            "image_id": 7,
            "category_id": row[0] + 4,
            "bbox": [*edges(row)[:2], *row[3:]],
            "track": n,
        }
        for n, row in enumerate(rows)
    ]
    annotations.insert(1, {"id": 1, "image_id": 8, "category_id": 4, "bbox": [1, 2, 3, 4], "note": "keep me"})
    images = [{"id": 7, "file_name": "a.png"}, {"id": 8, "file_name": "c.png"}]
    categories = [{"id": n + 4, "name": name} for n, name in enumerate(NAMES)]
    return json.dumps(
        {"images": images, "annotations": annotations, "categories": categories} | more, indent=1
    )


def make_in_format(root, form, rows=None, predictions=PREDICTIONS, **more):
    text = {"voc": voc, "labelme": labelme, "coco": coco}[form](rows or rows_of(LABELS))
    make_dataset(root, predictions=predictions, **{FILES[form]: text.encode(), "images/c.png": None} | more)
    (root / "labels_hbb/a.txt").unlink()
    (root / "labels_hbb").rmdir()
    return root
