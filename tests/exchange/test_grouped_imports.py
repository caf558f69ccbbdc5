"""CVAT's and Label Studio's ways to make one object of several shapes."""

import json

import pytest

from tests.exchange.helpers import boxes_of, import_dataset, rounded, rows_of
from tests.support import write_files


def imported(tmp_path, name, text):
    summary = import_dataset(write_files(tmp_path / "in", {"a.jpg": None, name: text}), tmp_path / "out")
    return rounded(boxes_of(tmp_path / "out"))["a.jpg"], "\n".join(summary.warnings)


def cvat(tmp_path, *shapes):
    text = (
        f'<annotations><image name="a.jpg" width="400" height="300">{"".join(shapes)}</image></annotations>'
    )
    return imported(tmp_path, "annotations.xml", text)[0]


def triangle(label, group, x):
    return f'<polygon label="{label}" group_id="{group}" points="{x},10;{x + 20},10;{x},40"/>'


def test_cvats_grouped_polygons_of_one_label_are_one_object(tmp_path):
    groups = [("sofa", 1, 10), ("cat", 1, 100), ("sofa", 0, 200), ("sofa", 0, 300), ("sofa", 1, 50)]
    assert cvat(tmp_path, *(triangle(*each) for each in groups)) == [
        ("sofa", 10, 10, 70, 40),
        ("cat", 100, 10, 120, 40),
        ("sofa", 200, 10, 220, 40),
        ("sofa", 300, 10, 320, 40),
    ]


def test_a_cvat_skeleton_is_a_pose_and_takes_the_box_of_its_group(tmp_path):
    points = (
        '<points label="nose" outside="0" occluded="0" points="40,30"/>'
        '<points label="ear" outside="1" occluded="0" points="1,1"/>'
        '<points label="hip" outside="0" occluded="1" points="80,60"/>'
    )
    assert cvat(
        tmp_path,
        f'<skeleton label="body" group_id="2">{points}</skeleton>',
        '<box label="pig" group_id="2" xtl="20" ytl="20" xbr="100" ybr="100"/>',
        f'<skeleton label="pig">{points}</skeleton>',
    ) == [("pig", 20, 20, 100, 100), ("pig", 40, 30, 80, 60)]
    assert [row[5:] for row in rows_of(tmp_path / "out")] == [[0.1, 0.1, 2, 0, 0, 0, 0.2, 0.2, 1]] * 2


def test_a_cvat_skeleton_whose_keypoints_have_their_own_tracks(tmp_path):
    inner = "".join(f'<track label="{n}"><points frame="0" points="{n}0,{n}5"/></track>' for n in (2, 6))
    text = f'<annotations><track label="pig"><skeleton frame="0"/>{inner}</track></annotations>'
    import_dataset(
        write_files(tmp_path / "in", {"frame_000000.jpg": None, "all.xml": text}), tmp_path / "out"
    )
    assert rounded(boxes_of(tmp_path / "out")) == {"frame_000000.jpg": [("pig", 20, 25, 60, 65)]}


SIZE = {"original_width": 400, "original_height": 300}
PLACE = {"x": 10, "y": 10, "width": 20, "height": 20, "rotation": 0}
CAR = ("car", 40, 30, 120, 90)


@pytest.mark.parametrize("order", [1, -1])
def test_json_min_gives_only_the_latest_annotation_of_a_task(tmp_path, order):
    rows = [
        {
            "id": 1,
            "image": "a.jpg",
            "annotation_id": n,
            "label": [PLACE | SIZE | {"x": x, "rectanglelabels": ["car"]}],
        }
        for n, x in [(9, 50), (10, 10)][::order]
    ]
    boxes, said = imported(tmp_path, "min.json", json.dumps(rows))
    assert boxes == [CAR]
    assert "annotated more than once" in said


def test_json_min_lists_one_region_under_each_of_its_controls(tmp_path):
    region = PLACE | SIZE
    row = {"id": 1, "image": "a.jpg", "box": [region], "label": [region | {"labels": ["car"]}]}
    row["kind"] = [region | {"choices": ["red"]}]
    boxes, said = imported(tmp_path, "min.json", json.dumps([row]))
    assert boxes == [CAR]
    assert "left out" not in said


def test_label_studios_results_of_one_id_and_its_keypoints_are_one_object(tmp_path):
    results = [
        {"id": "a", "type": "rectangle", "value": PLACE},
        {"id": "n", "parentID": "a", "value": {"x": 20, "y": 25, "width": 1, "keypointlabels": ["lamp"]}},
        {"id": "a", "type": "labels", "value": {"labels": ["car"]}},
        {"id": "a", "value": PLACE | {"y": 50, "rectanglelabels": ["van"]}},
    ]
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [each | SIZE for each in results]}]}
    assert imported(tmp_path, "full.json", json.dumps([task]))[0] == [CAR, ("van", 40, 150, 120, 210)]
    assert rows_of(tmp_path / "out")[0][5:] == [0.2, 0.25, 2]
