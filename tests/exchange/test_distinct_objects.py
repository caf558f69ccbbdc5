"""Shapes that a tool ties together, but that are objects of their own."""

import json

from tests.exchange.helpers import rows_of
from tests.exchange.test_grouped_imports import PLACE, SIZE, cvat, imported, triangle


def polygon(key, label, x, parent=None):
    value = {"points": [[x, 10], [x + 10, 10], [x, 20]], "polygonlabels": [label]}
    return {"id": key, "parentID": parent, "value": value}


def label_studio(tmp_path, *results):
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [each | SIZE for each in results]}]}
    return imported(tmp_path, "full.json", json.dumps([task]))[0]


def test_regions_join_only_a_parent_of_their_own_label(tmp_path):
    regions = [("a", "car", 10), ("b", "car", 30, "a"), ("c", "wheel", 10, "a"), ("d", "wheel", 30, "a")]
    assert label_studio(tmp_path, *(polygon(*each) for each in regions)) == [
        ("car", 40, 30, 160, 60),
        ("wheel", 40, 30, 80, 60),
        ("wheel", 120, 30, 160, 60),
    ]


def test_polygons_that_a_script_gave_one_id_stay_apart(tmp_path):
    assert len(label_studio(tmp_path, polygon("a", "car", 10), polygon("a", "car", 50))) == 2


def test_keypoints_follow_a_region_that_is_under_another(tmp_path):
    label_studio(
        tmp_path,
        {"id": "a", "value": PLACE | {"width": 60, "rectanglelabels": ["person"]}},
        {"id": "b", "parentID": "a", "value": PLACE | {"rectanglelabels": ["face"]}},
        {"id": "c", "parentID": "b", "value": {"x": 20, "y": 25, "width": 1, "keypointlabels": ["nose"]}},
    )
    assert [row[5:] for row in rows_of(tmp_path / "out")] == [[0, 0, 0], [0.2, 0.25, 2]]


def test_a_polygon_is_not_the_mask_of_a_box_elsewhere(tmp_path):
    box = '<box label="car" group_id="1" xtl="200" ytl="100" xbr="240" ybr="140"/>'
    assert cvat(tmp_path, triangle("car", 1, 10), box) == [
        ("car", 10, 10, 30, 40),
        ("car", 200, 100, 240, 140),
    ]
