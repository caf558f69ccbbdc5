"""Labels and predictions that name their classes, over several launches."""

import json

from hbb2obb_gui import open_review
from tests.exchange.helpers import coco_text
from tests.support import write_files

ROWS = {
    "images/a.jpg": None,
    "labels/a.txt": "cat 200 150 380 280\ndog 210 20 390 120\nowl 20 200 90 290\n",
    "found/a.txt": "cat 0.9 200 150 380 280\ndog 0.9 210 20 390 120\n",
}


def totals(cli, root, *more):
    found = json.loads(cli("report", root, "--format", "json", *more)[1])["totals"]
    return found["matched"], found["missed"], found["conflicts"]


def test_a_class_map_holds_when_either_side_gains_names(cli, tmp_path):
    root = write_files(tmp_path, ROWS)
    assert totals(cli, root, "--predictions", root / "found", "--class_map", "0=0,1=1") == (2, 0, 0)
    write_files(root, {"found/a.txt": ROWS["found/a.txt"] + "ant 0.9 5 5 30 30\n"})
    assert totals(cli, root) == (2, 0, 0)
    write_files(root, {"labels/a.txt": ROWS["labels/a.txt"].replace("cat", "lynx")})
    assert totals(cli, write_files(root, {"classes.txt": "lynx\ndog\nowl\n"})) == (2, 0, 0)


def test_a_names_file_does_not_give_the_detector_classes_that_it_lacks(cli, tmp_path):
    root = write_files(tmp_path, ROWS | {"classes.txt": "cat\ndog\nowl\n"})
    assert totals(cli, root, "--predictions", root / "found") == (2, 1, 0)  # One image shows too little.
    write_files(root, {name.replace("a.", f"{n}."): text for name, text in ROWS.items() for n in range(9)})
    assert totals(cli, root) == (20, 0, 0)


def test_other_columns_warn_of_the_boxes_that_were_written_in_the_old_ones(tmp_path, caplog):
    with open_review(write_files(tmp_path, ROWS), model="none", columns="x1,y1,x2,y2") as review:
        review.add("images/a.jpg", 0, (50, 50, 20, 20))
    open_review(tmp_path, model="none", columns="x1,y1,w,h").close()
    assert "in images/a.jpg were written as x1,y1,x2,y2" in caplog.text


def test_columns_that_would_lose_the_boxes_stop_an_import(cli, tmp_path):
    root = write_files(
        tmp_path / "set", {"a.jpg": None, "x.json": coco_text(["a.jpg"], [{"bbox": [90, 90, 9, 9]}])}
    )
    status, _, said = cli("import", root, "--columns", "x1,y1,x2,y2", "--out", tmp_path / "out")
    assert status == 2 and "most boxes would have no area" in said


def test_the_notices_of_predictions_go_with_them_and_a_refused_class_is_not_kept(launch, tmp_path):
    more = {
        "found/a.txt": ROWS["found/a.txt"] + "ant 0.9 5 5 30 30\n",
        "classes.yaml": "[cat, dog, owl, '#2']",
    }
    root = write_files(tmp_path, ROWS | more)
    me = launch(root, "--predictions", root / "found")
    me.until(lambda: "by name: ant" in me.banners)
    write_files(root, {"found/a.txt": ROWS["found/a.txt"]})
    me.controller.predictions_replaced.emit()
    me.until(lambda: "by name: ant" not in me.banners)
    me.wait_until_ready()
    me.click(200, 200)
    me.press("3")
    assert "can't hold" in me.banners + me.said and me.controller.editor.drawing_class == 0
