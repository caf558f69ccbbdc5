"""A copy has all that its original has."""

import json
import shutil

import pytest

from tests.support import write_files, write_image

VOC = """<annotation>
  <object id="1"><name>car</name><difficult>1</difficult><colour>red</colour>
    <bndbox><xmin>30</xmin><ymin>30</ymin><xmax>70</xmax><ymax>70</ymax></bndbox>
    <part><name>door</name><bndbox><xmin>40</xmin><ymin>40</ymin><xmax>50</xmax><ymax>50</ymax></bndbox></part>
  </object>
</annotation>"""


@pytest.fixture
def start_with(data, start):
    def start_with(files):
        shutil.rmtree(data / "labels_hbb")
        write_files(data, files)
        return start()

    return start_with


def coco(**fields):
    images = [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "b.png"}]
    annotation = {"id": 7, "image_id": 1, "category_id": 1, "bbox": [30, 30, 40, 40]} | fields
    document = {"images": images, "annotations": [annotation], "categories": [{"id": 1, "name": "car"}]}
    return {"annotations.json": json.dumps(document)}


def saved(me, data, file, key):
    me.review.save()
    return json.loads((data / file).read_text())[key]


def test_coco_copies_keep_keypoints_masks_and_attributes_and_a_track_only_in_another_image(start_with, data):
    attributes = {"occluded": True, "colour": "red", "track_id": 0}
    fields = {
        "keypoints": [40, 40, 2, 0, 0, 0],
        "num_keypoints": 1,
        "segmentation": [[30, 30, 70, 30, 50, 70]],
    }
    me = start_with(coco(**fields, attributes=attributes))
    me.do(("select", [0]), "copy", "duplicate", ("step_image", 1), "paste")
    original, *copies = saved(me, data, "annotations.json", "annotations")
    own_track = copies[0]["attributes"]["track_id"]
    assert own_track > 0
    moved = {
        "bbox": [38, 38, 40, 40],
        "keypoints": [48, 48, 2, 0, 0, 0],
        "segmentation": [[38, 38, 78, 38, 58, 78]],
        "attributes": attributes | {"track_id": own_track},
    }
    assert copies == [original | moved | {"id": 8}, original | {"id": 9, "image_id": 2}]


def test_the_previous_images_boxes_come_with_their_fields(start_with, data):
    me = start_with(coco(attributes={"colour": "red"}))
    me.do(("step_image", 1), "propose_previous", "accept")
    original, copy = saved(me, data, "annotations.json", "annotations")
    assert copy == original | {"id": 8, "image_id": 2}


def test_a_mask_of_run_lengths_is_pasted_in_its_place_and_is_said_to_stay_behind_elsewhere(start_with, data):
    mask = {"counts": "a1", "size": [300, 400]}
    me = start_with(coco(segmentation=mask, colour="red"))
    me.do(("select", [0]), "copy", "duplicate")
    assert "1 without the mask" in me.said
    me.do(("step_image", 1), "paste")
    _, beside, pasted = saved(me, data, "annotations.json", "annotations")
    assert (beside["colour"], beside["segmentation"]) == ("red", [[38, 38, 78, 38, 78, 78, 38, 78]])
    assert pasted["segmentation"] == mask


def test_a_voc_copy_keeps_its_marks_and_parts(start_with, data):
    me = start_with({"Annotations/a.xml": VOC})
    me.do(("select", [0]), "duplicate")
    expected = me.lines[0].replace(' id="1"', "")
    for number in (70, 50, 40, 30):
        expected = expected.replace(f">{number}<", f">{number + 8}<")
    assert me.lines[1] == expected


def test_a_labelme_copy_keeps_its_flags_but_joins_no_group(start_with, data):
    shape = {"label": "car", "points": [[30, 30], [70, 70]], "group_id": 3, "shape_type": "rectangle"}
    shape |= {"flags": {"parked": True}, "description": "mine"}
    me = start_with({"images/a.json": json.dumps({"shapes": [shape]})})
    me.do(("select", [0]), "duplicate")
    copy = shape | {"points": [[38, 38], [78, 78]], "group_id": None}
    assert saved(me, data, "images/a.json", "shapes") == [shape, copy]


def test_a_yolo_copy_keeps_its_comment_and_its_track_in_another_image(start_with):
    me = start_with({"labels_hbb/a.txt": "0 50 50 40 40 17 # parked\n"})
    me.do(("select", [0]), "copy", "duplicate")
    assert me.lines[1] == "0 58 58 40 40 # parked\n"
    me.do(("step_image", 1), "paste")
    assert me.lines == ["0 50 50 40 40 17 # parked\n"]


def test_a_copy_keeps_its_keypoints_where_its_mask_is_for_an_image_of_another_size(start_with, data):
    me = start_with(coco(segmentation={"counts": "a1", "size": [300, 400]}, keypoints=[40, 40, 2]))
    write_image(data / "images/b.png", (200, 100))
    me.do(("select", [0]), "copy", ("step_image", 1), "paste")
    _, copy = saved(me, data, "annotations.json", "annotations")
    left, top, width, height = copy["bbox"]
    assert copy["keypoints"] == pytest.approx([left + width / 4, top + height / 4, 2], abs=0.5)
    assert len(copy["segmentation"][0]) == 8
