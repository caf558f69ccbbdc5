"""VOC, labelme and COCO, reviewed in place."""

import difflib
import json
import shutil
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

from hbb2obb_gui.core.boxes import Box, Form, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.document import BothChanged
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.tasks.rewrite.names_files import use_names, write_names
from hbb2obb_gui.tasks.rewrite.restore import apply_restore, plan_restore
from tests.review.other_formats import FILES, FORMATS, OBJECT, coco, make_in_format, rows_of
from tests.review.reviewing import LABELS, SIZE, A, B, act, launch, make_dataset, waiting
from tests.support import snapshot, stored_setting, write_files

ROWS = rows_of(LABELS)
every_format = pytest.mark.parametrize("form", FORMATS)


@pytest.fixture
def root(tmp_path, form):
    return make_in_format(tmp_path / "data", form)


def rows(session, image=A):
    return [tuple(row) for row in session.documents.get(image).boxes.rows().round(2).tolist()]


def on_disk(root, image=A):
    return [
        tuple(row) for row in Request(root).dataset().read_labels(image).boxes((400, 300)).rows().tolist()
    ]


def differences(before, after):
    lines = difflib.ndiff(*(each.decode().replace(",", "").splitlines() for each in (before, after)))
    return [line[0] + line[2:].strip() for line in lines if line[0] in "+-"]


@every_format
def test_the_findings_are_those_of_yolo_text_and_browsing_writes_nothing(root, session, tmp_path, notices):
    before = snapshot(root)
    with launch(make_dataset(tmp_path / "yolo")) as yolo:
        assert (rows(session), waiting(session)) == (rows(yolo), waiting(yolo))
    act(session, A, "reject", EXTRA)
    assert session.save() == 0 and snapshot(root) == before
    assert not notices and not session.dataset.notices and not session.comparer.compare(A).problems


@every_format
def test_one_accept_adds_one_object_with_no_value_of_its_neighbour(root, session, form):
    before = (root / FILES[form]).read_bytes()
    act(session, A, "accept", EXTRA)
    session.save()
    changed = differences(before, after := (root / FILES[form]).read_bytes())
    assert all(line.startswith("+") for line in changed) and on_disk(root) == [*ROWS, (0, 200, 250, 30, 30)]
    if form == "voc":
        new = ElementTree.fromstring(after).findall("object")[-1]
        assert not new.attrib and [(each.tag, each.text) for each in new[:-1]] == [
            ("name", "Car"),
            ("truncated", "0"),
        ]
        assert after.count(b"\n") == after.count(b"\r\n")
    elif form == "labelme":
        expected = {
            "label": "Car",
            "points": [[185, 235], [215, 265]],
            "group_id": None,
            "shape_type": "rectangle",
        }
        assert json.loads(after)["shapes"][-1] == expected
    else:
        expected = {"id": 16, "image_id": 7, "category_id": 4, "bbox": [185, 235, 30, 30]}
        assert json.loads(after)["annotations"][-1] == expected | {"track": 6}  # An id of its own.


@every_format
def test_an_edit_changes_its_own_value_and_undo_gives_the_bytes_back(root, session, form):
    before = snapshot(root)
    act(session, A, "reclass", 2, 2)
    session.save()
    assert (
        differences(before[FILES[form]], (root / FILES[form]).read_bytes())
        == {
            "voc": ["-<name>Car</name>", "+<name>Van</name>"],
            "labelme": ['-"label": "Car"', '+"label": "Van"'],
            "coco": ['-"category_id": 4', '+"category_id": 6'],
        }[form]
    )
    for image, *step in ((A, "delete", 0), (A, "move", 1, (70, 70, 20, 20)), (B, "accept", EXTRA)):
        act(session, image, *step)
        session.save()
    assert on_disk(root, B) == [(0, 200, 250, 30, 30)] and on_disk(root)[1] == (2, 70, 70, 20, 20)
    while session.undo():
        session.save()
    assert snapshot(root) == before


@every_format
@pytest.mark.parametrize("images", [None, [A, B]])
def test_restore_gives_the_bytes_back(root, images):
    before = snapshot(root)
    with launch(root) as session:
        act(session, A, "delete", 0)
        act(session, B, "accept", EXTRA)
        session.save()
    with launch(root) as session:
        apply_restore(session, plan_restore(session, ORIGINALS, images))
        assert rows(session) == ROWS and not session.store.journal.records(B)
    assert snapshot(root) == before


@every_format
def test_reverting_one_image_leaves_the_other_and_can_be_undone(root, session):
    act(session, A, "delete", 0)
    act(session, B, "accept", EXTRA)
    plan = plan_restore(session, ORIGINALS, [A])
    apply_restore(session, plan)
    assert sorted(on_disk(root)) == sorted(ROWS) and len(on_disk(root, B)) == 1
    assert plan.undoable and session.undo() and rows(session) == ROWS[1:]


@every_format
def test_two_windows_keep_each_others_changes_and_ask_where_they_clash(root, session, form):
    act(session, A, "accept", EXTRA)
    act(session, A, "reclass", 0, 1)
    with launch(root) as other:
        act(other, A, "delete", 2)
        act(other, A, "draw", (2, 300, 100, 20, 20))
        other.save()
        session.save()
        expected = [(1, *ROWS[0][1:]), ROWS[1], *ROWS[3:], (2, 300, 100, 20, 20), (0, 200, 250, 30, 30)]
        assert on_disk(root) == expected
        act(other, A, "reclass", 0, 2)
        with pytest.raises(BothChanged):
            other.save()
    if form == "coco":
        ids = [each["id"] for each in json.loads((root / FILES[form]).read_text())["annotations"]]
        assert len(set(ids)) == len(ids)


@every_format
def test_a_malformed_file_locks_its_own_images_with_its_place(root, form):
    content = (root / FILES[form]).read_bytes()
    (root / FILES[form]).write_bytes(content[:-30])
    if form == "coco":
        other = {"images": [{"id": 1, "file_name": "b.png"}], "annotations": [], "categories": []}
        write_files(root, {"annotations/more.json": json.dumps(other)})
    with launch(root) as session:
        assert f"{FILES[form]}, line " in session.documents.get(A).locked
        act(session, B, "accept", EXTRA)
        session.save()
    assert (root / FILES[form]).read_bytes() == content[:-30] and len(on_disk(root, B)) == 1


@every_format
def test_a_new_class_and_a_new_name_reach_the_files_as_text(root, form):
    (root / "classes.txt").unlink()
    with launch(root) as session:
        names, car = session.dataset.names.by_id, session.dataset.classes.id_of("Car")
        use_names(session, names | {car: 'Voiture <é> & "co"', 9: "汽车"})
        act(session, A, "reclass", 0, 9)
    with launch(root) as session:  # The new name was never written to a names file.
        recover(session)
        label = session.dataset.names.label
        assert [label(row[0]) for row in rows(session)[:2]] == ["汽车", "Car"]
        use_names(session, session.dataset.names.by_id | {car: 'Voiture <é> & "co"'})
        write_names(session)
    (root / "classes.yaml").unlink()
    assert {"汽车", 'Voiture <é> & "co"'} <= (found := set(Request(root).dataset().names.by_id.values()))
    assert "Car" not in found


@pytest.mark.parametrize("form", ["voc"])
def test_ids_stay_when_a_name_is_added_and_a_name_that_comes_meanwhile_is_told(root):
    (root / "classes.txt").unlink()
    with launch(root) as session:
        write_files(root, {"Annotations/b.xml": (root / FILES["voc"]).read_text().replace("Car", "Ant")})
        assert "“Ant” is new" in str(session.comparer.compare(B).problems[0])
    with launch(root, notices := []) as session:
        assert session.dataset.names.by_id == {0: "Car", 1: "Ant"} and "taken as 0 Car" in notices[0]


@every_format
def test_remap_merges_and_drops_by_name_and_restore_takes_it_back(root, form, cli):
    with launch(root) as session:
        act(session, A, "reclass", 0, 1)
        act(session, A, "reclass", 1, 2)
        session.save()
    before = snapshot(root)
    assert cli("remap", root, "--class_map", "0=0,1=0", "--drop_unlisted")[0] == 0
    assert on_disk(root) == [ROWS[0], *ROWS[2:]] and Request(root).dataset().names.by_id == {0: "Car"}
    assert b"keep me" in (root / FILES[form]).read_bytes()
    assert cli("restore", root, "--to", 2, "--yes")[0] == 0 and snapshot(root) == before


@every_format
def test_the_report_names_each_change(root, session, cli):
    act(session, A, "reclass", 0, 1)
    act(session, A, "move", 1, (70, 70, 20, 20))
    session.save()
    report = json.loads(cli("report", root, "--format", "json")[1])
    assert [change["action"] for change in report["changes"]] == ["reclassed", "moved"]


@every_format
def test_yolo_text_is_used_where_both_are_and_the_other_is_named(root, form):
    dataset = Request(write_files(root, {"labels_hbb/a.txt": "1 9 9 4 4\n"})).dataset()
    assert on_disk(root) == [(1, 9, 9, 4, 4)] and FILES[form].split("/")[0] in labels_elsewhere(dataset).text


@every_format
def test_copies_are_in_the_same_format(root, session, form, tmp_path):
    act(session, A, "delete", 0)
    assert session.documents.save_copies(tmp_path / "copies") == 1
    session.save()
    assert list(snapshot(tmp_path / "copies").values()) == [(root / FILES[form]).read_bytes()]


def test_each_label_folder_has_its_own_decisions_and_its_own_way_back(tmp_path):
    root = make_dataset(tmp_path, **{"second/a.txt": LABELS})
    for options, verb in (({"hbb_dir": root / "second"}, "accept"), ({}, "reject")):
        with launch(root, **options) as session:
            assert waiting(session).count("extra") == 2 and not session.store.journal.answers()
            act(session, A, verb, EXTRA)
            act(session, A, "delete", 0)
            session.save()
    with launch(root, hbb_dir=root / "labels_hbb") as session:
        assert waiting(session).count("extra") == 1
        apply_restore(session, plan_restore(session, ORIGINALS))
    assert (root / "labels_hbb/a.txt").read_text() == LABELS != (root / "second/a.txt").read_text()


def with_annotation(tmp_path, **fields):
    document = json.loads(coco(ROWS[:1]))
    document["annotations"][0] |= fields
    return make_in_format(tmp_path, "coco", **{FILES["coco"]: json.dumps(document)})


def first_annotation(session):
    session.save()
    return json.loads(session.dataset.label_path(A).read_text())["annotations"][0]


def test_a_mask_moves_with_its_box_or_the_change_is_refused(tmp_path):
    triangle = {"segmentation": [[30, 40, 70, 40, 50, 60]], "keypoints": [35, 45, 2, 0, 0, 0], "area": 400}
    with launch(with_annotation(tmp_path / "polygon", **triangle)) as session:
        act(session, A, "move", 0, (55, 51, 40, 20))
        moved = {"segmentation": [[35, 41, 75, 41, 55, 61]], "keypoints": [40, 46, 2, 0, 0, 0], "area": 400}
        assert moved.items() <= first_annotation(session).items()
        line = session.documents.get(A).line_of(0)[1]
        with pytest.raises(InputError, match="has a mask"):
            session.documents.get(A).labels.changed_line(line, (400, 300), bounds=np.array([55, 51, 30, 20]))
        assert session.documents.get(A).labels.form is Form.POLYGON
    corners = {"segmentation": [[30, 40, 70, 40, 70, 60, 30, 60]], "area": 800}
    with launch(with_annotation(tmp_path / "corners", **corners)) as session:
        act(session, A, "move", 0, (50, 50, 20, 10))
        resized = {"segmentation": [[40, 45, 60, 45, 60, 55, 40, 55]], "area": 200}
        assert resized.items() <= first_annotation(session).items()
    with launch(
        with_annotation(tmp_path / "runs", segmentation={"counts": "a1", "size": [300, 400]})
    ) as session:
        labels = session.documents.get(A).labels
        with pytest.raises(InputError, match="has a mask"):
            labels.changed_line(labels.lines[0], (400, 300), bounds=np.array([51, 50, 40, 20]))


def test_nothing_in_a_crowd_is_an_extra(tmp_path):
    with launch(with_annotation(tmp_path, iscrowd=1, bbox=[0, 0, 400, 200])) as session:
        assert waiting(session) == ["extra", "extra"] and not rows(session)


@pytest.mark.parametrize("form", ["coco"])
def test_an_edit_calls_off_the_background_save_of_its_image_and_no_other(root, session, monkeypatch):
    def save_while(edit):
        save, _ = session.documents.begin_save([A])
        keep, reached, go_on = session.store.keep_original, threading.Event(), threading.Event()
        with monkeypatch.context() as patch:
            patch.setattr(
                session.store, "keep_original", lambda *a: (reached.set(), go_on.wait(), keep(*a))[2]
            )
            (thread := threading.Thread(target=save.run)).start()
            reached.wait()
            edit()
            go_on.set()
            thread.join()

    act(session, A, "delete", 0)
    save_while(session.undo)
    assert on_disk(root) == rows(session) == ROWS
    session.redo()
    save_while(lambda: act(session, B, "accept", EXTRA))
    assert on_disk(root) == ROWS[1:] and not on_disk(root, B)
    session.undo(), session.undo(), session.save()  # The window has yet to hear that the save is over.
    assert on_disk(root) == ROWS


def test_the_store_does_not_grow_by_a_copy_at_each_save(tmp_path):
    filler = np.random.default_rng(0).integers(10**9, size=300_000).tolist()
    root = make_in_format(tmp_path, "coco", **{FILES["coco"]: coco(ROWS, filler=filler)})
    before, sizes = snapshot(root), []
    with launch(root) as session:
        for _ in range(3):
            act(session, A, "delete", 0)
            session.save()
            sizes += session.store.database.read("SELECT sum(length(zlib)) FROM contents")[0]
        assert sizes[2] - sizes[0] < sizes[0] / 5
        apply_restore(session, plan_restore(session, ORIGINALS))
    assert snapshot(root) == before


def test_coco_entries_find_their_own_images(tmp_path):
    def listing(*names):
        images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
        boxes = [{"image_id": n, "category_id": 1, "bbox": [0, 0, 2 + 2 * n, 2]} for n in range(len(names))]
        return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "x"}]})

    images = [
        "train/0.png",
        "val/0.png",
        "val/cam1/1.png",
        "val/cam2/1.png",
        "val/cam1/2.png",
        "val/cam2/3.png",
    ]
    files = {
        "annotations/train.json": listing("0.png"),
        "annotations/val.json": listing("C:\\d\\cam2\\1.png", "0.png", "cam2/2.png", "cam1/4.png"),
    }
    dataset = Request(
        write_files(tmp_path, dict.fromkeys([*images, "val/cam1/4.png", "test/9.png"]) | files)
    ).dataset()
    widths = [dataset.read_labels(image).boxes((1, 1)).sides[:, 0].tolist() for image in images]
    assert widths == [[2], [4], [], [2], [], []] and "cam2/2.png" in dataset.notices[0]
    assert "No COCO file lists an image of test" in dataset.files.homeless("test/9.png")


@pytest.mark.parametrize(
    ("folder", "hbb_dir", "boxes"),
    [
        ("bccd-voc", None, 1434),
        ("obb-hit-uav", None, 482),
        ("other-tools/labelme", None, 9),
        ("other-tools/x-anylabeling", None, 77),
        ("padilla-voc", "gts/pascalvoc_format", 120),
        ("padilla-voc", "gts/coco_format_v1/instances_default.json", 120),
        ("padilla-voc", "gts/coco_format_v2", 120),
    ],
)
def test_real_files_are_read_whole_and_take_a_copy_of_each_box(folder, hbb_dir, boxes, shared_copy):
    root = shared_copy(folder)
    dataset, count = Request(root, hbb_dir and root / hbb_dir).dataset(), 0
    for image in dataset.iter_images():
        labels, size = dataset.read_labels(image), (9999, 9999)
        assert labels.to_bytes() == dataset.label_content(image)[1]
        own = labels.boxes(size)
        copies = labels.with_lines(labels.new_line(own.at(box), size) for box in range(len(own)))
        again = dataset.parse(image, copies.to_bytes()).boxes(size)
        assert (again.classes == own.classes).all() and np.allclose(again.bounds, own.bounds, atol=1)
        count += len(own)
    assert count == boxes


@pytest.mark.parametrize("form", ["labelme"])
def test_a_shape_that_is_not_read_is_told_and_a_point_is_not(root, session):
    path = root / FILES["labelme"]
    path.write_text(
        path.read_text().replace('"rectangle"', '"cuboid"', 1).replace('"rectangle"', '"Rectangle"')
    )
    assert rows(session) == ROWS[1:]
    assert [
        "object 1 is of the type “cuboid”" in str(each) for each in session.comparer.compare(A).problems
    ] == [True]


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_an_export_of_oriented_boxes_is_reviewed_with_its_angles(tmp_path, cli, kind):
    source = make_dataset(tmp_path / "data", "0 50 10 90 50 70 70 30 30\n")
    assert cli("export", source, "--format", kind, "--out", tmp_path / "out")[0] == 0
    dataset = Request(tmp_path / "out").dataset()
    labels, turned = dataset.read_labels(next(dataset.iter_images())), Frame(99, 80, 40, 20, 0.5).outline
    assert np.allclose(labels.boxes(SIZE).at(0).outline.frame, (60, 40, 56.57, 28.28, np.pi / 4), atol=0.01)
    rotated = labels.changed_line(labels.lines[labels.box_lines[0]], SIZE, outline=turned)
    for line in (rotated, labels.new_line(Box(0, turned.bounds, outline=turned), SIZE)):
        assert np.allclose(labels.box_of(line, SIZE).outline.points, turned.points, atol=0.01)


def voc_of(*names):
    return "".join(
        ["<annotation>", *(OBJECT.format(0, 0, 9, 9, name=n, number=0) for n in names), "</annotation>"]
    )


@pytest.mark.parametrize("listed", [{}, {"classes.txt": "Car\n"}])
def test_class_ids_outlast_the_last_box_of_a_class_a_revert_and_a_relaunch(tmp_path, listed):
    files = {"images/a.xml": voc_of("Ant", "Bus"), "images/b.xml": voc_of("Car", "Dog")}
    root = write_files(tmp_path, {A: None, B: None, "found/a.txt": ""} | files | listed)
    with launch(root) as session:
        ids = session.dataset.names.by_id
        act(session, A, "delete", 0)
        act(session, B, "delete", 0)
        apply_restore(session, plan_restore(session, ORIGINALS, [B]))
        assert session.dataset.names.by_id == ids
    write_files(root, {"images/b.xml": voc_of("Car", "Dog", "Bee")})
    with launch(root) as session:
        assert {key: name for key, name in session.dataset.names.by_id.items() if name != "Ant"} == {
            key: name for key, name in ids.items() if name != "Ant"
        } | {4: "Bee"}


def test_a_new_object_spells_its_class_as_the_others_do_and_nested_objects_are_told(tmp_path):
    nested = voc_of("x").replace("<annotation>", "<annotation><things>").replace("</ann", "</things></ann")
    files = {
        A: None,
        B: None,
        "found/a.txt": "",
        "images/a.xml": voc_of("red\xa0car"),
        "images/b.xml": nested,
    }
    with launch(write_files(tmp_path, files)) as session:
        act(session, A, "draw", (0, 50, 50, 10, 10))
        session.save()
        assert "inside <things>" in str(session.comparer.compare(B).problems[0])
    assert (tmp_path / "images/a.xml").read_text("utf-8").count("red\xa0car") == 2


def test_coco_categories_are_those_in_use_and_agree_between_files(tmp_path):
    train = json.loads(coco(ROWS[:1]))
    train["categories"] = [{"id": 0, "name": "Car"}, {"id": 4, "name": "Car"}]
    train["annotations"][1] |= {"category_id": 9, "score": 1}
    image = {"id": 1, "file_name": "b.png", "unlabelled": True, "licence": 3}
    val = json.dumps({"images": [image], "annotations": [], "categories": [{"id": 5, "name": "Bus"}]})
    root = make_in_format(tmp_path, "coco", **{FILES["coco"]: json.dumps(train), "annotations/val.json": val})
    with launch(root) as session:
        for class_id in range(3):
            act(session, A, "draw", (class_id, 200, 50 + 50 * class_id, 10, 10))
        act(session, B, "draw", (1, 50, 50, 10, 10))
        session.save(), session.undo(), session.save()
        assert "annotation 1 has no class" in str(session.comparer.compare("images/c.png").problems[0])
    assert [
        each["category_id"] for each in json.loads((root / FILES["coco"]).read_text())["annotations"]
    ] == [4, 9, 4, 5, 10]
    assert (root / "annotations/val.json").read_text() == val


@every_format
def test_deleting_an_object_whose_details_another_program_has_changed_asks(root, session, form):
    act(session, A, "delete", 0)
    old, new = {
        "voc": ("red", "blue"),
        "labelme": ('"group_id": 0', '"group_id": 5'),
        "coco": ('"track": 0', '"track": 5'),
    }[form]
    (root / FILES[form]).write_bytes((root / FILES[form]).read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(BothChanged):
        session.save()


def test_moving_a_polygon_keeps_what_another_program_has_said_of_it(tmp_path):
    shape = {"label": "Car", "points": [[10, 10], [30, 10], [20, 30]], "group_id": None}
    root = make_in_format(tmp_path, "labelme", **{FILES["labelme"]: json.dumps({"shapes": [shape]})})
    with launch(root) as session:
        act(session, A, "move", 0, (25, 20, 20, 20))
        write_files(root, {FILES["labelme"]: json.dumps({"shapes": [shape | {"group_id": 3}]})})
        session.save()
    moved = shape | {"group_id": 3, "points": [[15, 10], [35, 10], [25, 30]]}
    assert json.loads((root / FILES["labelme"]).read_text())["shapes"] == [moved]


@pytest.mark.parametrize(("form", "part"), [("voc", ""), ("voc", "Annotations"), ("labelme", "")])
def test_a_second_annotators_files_serve_as_predictions(root, form, part, tmp_path):
    theirs = make_in_format(tmp_path / "theirs", form, [ROWS[0], (2, 300, 250, 30, 30)])
    shutil.rmtree(theirs / "found")
    with launch(root, predictions=theirs / part) as session:
        assert session.comparer.compare(A).comparison.counts.tolist() == [[1, 5, 1, 0]]
        assert session.comparer.compare(A).comparison.detections.classes.tolist() == [0, 2]


def test_a_restore_does_not_take_back_another_folders_remap_and_ignored_classes_follow_it(tmp_path, cli):
    root = make_dataset(tmp_path, **{"second/a.txt": LABELS})
    launch(root, ignore_classes=("0",)).close()
    assert cli("remap", root, "--class_map", "0=1,1=0")[0] == 0
    status, _, said = cli("restore", root, "--hbb_dir", root / "second", "--yes")
    assert status == 2 and "another label folder" in said
    with launch(root) as session:
        assert session.comparer.rules.ignored == {1}


@pytest.mark.parametrize("form", ["voc"])
def test_a_folder_of_oriented_boxes_takes_neither_the_place_nor_the_decisions_of_other_labels(root):
    with launch(root) as session:
        act(session, A, "reject", EXTRA)
    assert on_disk(write_files(root, {"labels_obb/a.txt": "0 1 1 9 1 9 9 1 9\n"})) == ROWS
    shutil.rmtree(root / "Annotations")
    with launch(root) as session:
        assert len(rows(session)) == 1 and not session.store.journal.records(A)


@pytest.mark.parametrize("saved_elsewhere", [False, True])
def test_decisions_from_before_label_sets_go_to_the_folder_that_was_named(tmp_path, saved_elsewhere):
    root = make_dataset(tmp_path, **{"second/a.txt": LABELS})
    with launch(root) as session:  # As release 1.0.0 leaves a store.
        act(session, A, "accept" if saved_elsewhere else "reject", EXTRA)
        session.save()
        stored_setting("hbb_dir").set(session.store, "second")
        session.store.database.write(lambda store: store.execute("UPDATE changes SET label_set = ''"))
        stored_setting("upgrade_label_set").set(session.store, True)
    with launch(root, notices := []) as usual, launch(root, hbb_dir=root / "second") as second:
        assert [bool(each.store.journal.records(A)) for each in (usual, second)] == [
            saved_elsewhere,
            not saved_elsewhere,
        ]
        assert "its own decisions" in notices[0]
