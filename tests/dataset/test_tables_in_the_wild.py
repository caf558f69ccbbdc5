"""Tables and JSON lines with the columns of public datasets, and beside other programs."""

import json

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.dataset.tables import EXPECTED, A, B, C, boxes_in, make, review
from tests.dataset.test_csv_table import HEADER, ROWS, TENSORFLOW, after, table
from tests.review.reviewing import act
from tests.support import write_image

DRAWN = (0, 300, 200, 20, 10)


@pytest.mark.parametrize(
    ("headings", "row", "new_row"),
    [
        ("Image Index,Finding Label,Bbox [x,y,w,h]\n", "b.png,cat,10,220,40,60", "c.png,cat,290,195,20,10"),
        (
            "image_names,cell_type,xmin,xmax,ymin,ymax\n",
            "b.png,cat,10,50,220,280",
            "c.png,cat,290,310,195,205",
        ),
        ("", "b.png,10,220,50,280,cat,400,300", "c.png,290,195,310,205,cat,400,300"),
        ("image,class,x1,y1,x2,y2,w,h\n", "b,cat,10,220,50,280,41,61", "c,cat,290,195,310,205,21,11"),
        (
            "Image_ID,class,x1,y1,x2,y2,ImagePath\n",
            "b.png,cat,10,220,50,280,images/b.png",
            "c.png,cat,290,195,310,205,images/c.png",
        ),
        ("ImageID,label,x1,y1,x2,y2,XClick1X\n", "b,cat,10,220,50,280,-1", "c,cat,290,195,310,205,-1"),
    ],
)
def test_the_class_is_found_and_a_new_row_fills_every_column(tmp_path, headings, row, new_row):
    root = table(tmp_path, f"{headings}{row}\n")
    assert boxes_in(root) == {"b.png": EXPECTED["b.png"]}
    assert after(root, (C, "draw", DRAWN)) == f"{headings}{row}\n{new_row}\n"


def test_class_ids_that_pandas_wrote_as_decimals_have_their_names(tmp_path):
    text = TENSORFLOW.replace("cat", "0.0").replace("dog", "1.0")
    root = table(tmp_path, text, **{"classes.txt": "cat\ndog\n"})
    assert boxes_in(root) == EXPECTED
    assert after(root, (A, "reclass", 1, 0)) == text.replace("1.0", "0.0")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Test.csv", "Image_ID,class,confidence,ymin,xmin,ymax,xmax\na.png,,,,,,\n"),
        ("SampleSubmission.csv", "Image_ID,class,confidence,ymin,xmin,ymax,xmax\na.png,cat,0.5,9,9,90,90\n"),
        ("losses.csv", "name,box,obj,cls\na,0.5,0.3,0.2\n"),
        ("kinds.csv", "filename,label,bbox\na.png,cat,True\n"),
        ("guesses.csv", "a.png,cat,0.7,0.1,0.1,0.1\n"),
        ("named.csv", "image,bbox\na.png,\"{'xmin': 30, 'xmax': 70, 'ymin': 140, 'ymax': 160}\"\n"),
        ("lists.csv", "image,labels,boxes\na.png,['cat'],\"[[30, 40, 70, 60]]\"\n"),
    ],
)
def test_no_image_passes_for_labelled_by_another_kind_of_table(tmp_path, name, text):
    assert not open_dataset(make(tmp_path, {name: text})).has_labels


def test_a_table_of_no_findings_is_labels(tmp_path):
    assert boxes_in(table(tmp_path, f"{HEADER}a.png,400,300,No finding,,,,\n")) == {"a.png": []}


@pytest.mark.parametrize(
    "saved_again",
    [
        HEADER + "".join(reversed(ROWS)),
        TENSORFLOW.replace(",", ";").replace("\n", "\r\n"),
        TENSORFLOW.replace("0\n", "0.0\n"),
        "".join(f"{index},{row}" for index, row in zip(["", 0, 1, 2], [HEADER, *ROWS], strict=True)),
    ],
)
def test_unsaved_edits_join_a_table_that_another_program_saved(tmp_path, saved_again):
    root = table(tmp_path, TENSORFLOW)
    with review(root) as session:
        act(session, A, "move", 0, (60, 70, 30, 20))
        act(session, A, "delete", 1)
        act(session, B, "draw", DRAWN)
        (root / "boxes.csv").write_bytes(saved_again.replace("cat", "dog").encode())
        session.save()
    assert boxes_in(root) == {
        "a.png": [("dog", 45, 60, 75, 80)],
        "b.png": [("dog", 10, 220, 50, 280), ("cat", 290, 195, 310, 205)],
    }


def metadata(tmp_path, objects):
    return make(tmp_path, {"metadata.jsonl": json.dumps({"file_name": B, "objects": objects})})


def test_a_new_object_gets_its_own_id_and_that_of_its_class(tmp_path):
    root = metadata(
        tmp_path, {"bbox_id": [5], "bbox": [[10, 220, 40, 60]], "category_id": [3], "name": ["cat"]}
    )
    with review(root) as session:
        act(session, B, "draw", DRAWN)
        session.save()
    objects = json.loads((root / "metadata.jsonl").read_text())["objects"]
    assert (objects["bbox_id"], objects["category_id"], objects["name"]) == ([5, 6], [3, 3], ["cat", "cat"])


def test_a_class_that_is_no_list_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="must be lists of boxes and classes"):
        boxes_in(metadata(tmp_path, {"bbox": [[10, 220, 40, 60]], "category": "cat"}))


@pytest.mark.parametrize(
    "row",
    [
        'a.png,1650,900,cat,30.0,40,"1,522",60',
        'a.png,"1,650",900,cat,30,40,"1,522",60',
        "a.png;1650;900;cat;30,0;40;1.522;60",
        "a.png;1.650;900;cat;30;40;1.522;60",
    ],
)
def test_another_number_shows_that_a_mark_is_between_thousands(tmp_path, row):
    root = table(tmp_path, HEADER.replace(",", row[5]) + row, images=())
    write_image(root / A, (1650, 900))
    assert boxes_in(root) == {"a.png": [("cat", 30, 40, 1522, 60)]}
    after(root, (A, "move", 0, (800, 50, 1492, 20)))
    assert boxes_in(root) == {"a.png": [("cat", 54, 40, 1546, 60)]}
