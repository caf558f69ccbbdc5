"""MOT's gt.txt, edited in place; and its detections and results as predictions. Images are 400 × 300."""

import random

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.mot.format import Mot
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.dataset.formats.shared import Part
from tests.exchange.helpers import export_dataset, import_dataset, rows_of
from tests.support import write_files

SIZE = (400, 300)
BY_ID = (
    "1,1,-10,20,30,80,1,1,0.5\n2,1,-8,20,30,80,1,1,0.50\n3,1,-6,20,30,80,1,1,1\n"
    "1,2,200,100,60,120,0,7,1\n2,2,200,100,60,120,0,7,1\n3,2,200,100,60,120,0,7,1\n"
    "1,5,100,50,30,80,1,1,1\n3,5,104,50,30,80,1,1,1\n"
)


def sequence(root, rows=BY_ID, names=("000001", "000002", "000003"), **more):
    return write_files(root, {f"img1/{name}.jpg": None for name in names} | {"gt/gt.txt": rows} | more)


def ids_by_image(data):
    dataset = open_dataset(data)
    return [dataset.read_labels(each).boxes(SIZE).track_ids.tolist() for each in dataset.iter_images()]


def edit(root):
    """In the second frame: a box is resized over the edge, and one is drawn there. In the third, one goes."""
    with open_review(root, model="none") as review:
        review.move(review.boxes("img1/000002.jpg")[0], (5, 60, 40, 80))
        review.add("img1/000002.jpg", 0, (395, 50, 20, 40))
        review.delete(review.boxes("img1/000003.jpg")[1])
        review.save()
    return (root / "gt/gt.txt").read_bytes().decode()


def test_no_edit_changes_which_image_a_frame_means(tmp_path):
    names = [f"{number:06}" for number in range(5, 15)]
    root = sequence(tmp_path, "1,1,50,50,30,80,1,1,1\n", names)
    with open_review(root, model="none") as review:
        review.add("img1/000014.jpg", 0, (200, 100, 20, 40))
    assert ids_by_image(root) == [[1], *[[]] * 8, [2]]
    with open_review(root) as review:
        review.delete(review.boxes("img1/000005.jpg")[0])
    assert ids_by_image(root) == [*[[]] * 9, [2]]


def test_deleting_the_last_box_of_class_0_renames_no_class(tmp_path):
    rows = "1,1,50,50,30,80,1,1,1\n2,2,200,50,30,80,1,0,1\n"
    root = sequence(tmp_path, rows, **{"gt/labels.txt": "person\ncar\n"})
    with open_review(root, model="none") as review:
        review.delete(review.boxes("img1/000002.jpg")[0])
    with open_review(root) as review:
        assert [each.class_id for each in review.boxes("img1/000001.jpg")] == [1]
        assert review.report()["problems"] == []


def test_a_save_changes_only_those_rows_and_trackeval_reads_it(tmp_path):
    root = sequence(tmp_path / "walk")
    expected = BY_ID.replace("2,1,-8,20,30", "2,1,-15,20,40").replace("3,5,104,50,30,80", "2,6,385,30,20,40")
    assert edit(root) == expected

    trackeval = pytest.importorskip("trackeval")
    write_files(tmp_path, {"ours/data/walk.txt": ""})
    config = {"GT_FOLDER": tmp_path, "TRACKERS_FOLDER": tmp_path, "TRACKERS_TO_EVAL": ["ours"]}
    reader = trackeval.datasets.MotChallenge2DBox(config | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": {"walk": 3}})
    read = reader.get_preprocessed_seq_data(reader.get_raw_seq_data("ours", "walk"), "pedestrian")
    assert (read["num_gt_dets"], read["num_gt_ids"]) == (5, 3)
    assert read["gt_dets"][1].tolist() == [[-15, 20, 40, 80], [385, 30, 20, 40]]


@pytest.mark.parametrize(
    ("row", "new"),
    [
        ("{},{},{}.5,20,30,80,1,4.48,5.50,0\r\n", "2,3,385.0,30.0,20.0,40.0,1,-1,-1,-1\r\n"),
        ("{}, {}, {}, 20, 30, 80, 1, -1, -1, -1\n", "2, 3, 385, 30, 20, 40, 1, -1, -1, -1\n"),
        ("{};{};{},5;20;30;80;1;1;0,5\n", "2;3;385,0;30,0;20,0;40,0;1;1;1\n"),
        ("{} {} {} 20 30 80\n", "2 3 385 30 20 40\n"),
    ],
)
def test_a_new_row_follows_its_file(tmp_path, row, new):
    rows = [row.format(frame, track, 100 * track) for frame in (1, 2, 3) for track in (1, 2)]
    saved = edit(sequence(tmp_path, "".join(rows))).splitlines(keepends=True)
    assert saved[4].replace(".0", "").replace(",0;", ";") == new.replace(".0", "").replace(",0;", ";")
    assert saved[:2] + saved[3:4] + saved[5:] == rows[:2] + rows[3:5]


@pytest.mark.parametrize("flag", "01")
def test_nothing_is_asked_of_an_ignored_row_or_inside_it(tmp_path, flag):
    found = "".join(f"{n},-1,205,110,50,100,0.9\n{n},-1,-8,20,30,80,0.9\n" for n in (1, 2, 3))
    rows = "".join(BY_ID.splitlines(keepends=True)[:6]).replace("0,7,1", f"{flag},7,1")
    root = sequence(tmp_path, rows, **{"det/det.txt": found})
    with open_review(root, predictions=root / "det/det.txt") as review:
        assert (review.findings(), len(review.boxes("img1/000001.jpg"))) == ([], 1)


def test_classes_of_a_names_file_are_no_distractors(tmp_path):
    root = sequence(
        tmp_path, "1,1,9,9,30,30,1,2,1.0\n1,2,90,9,30,30,0,1,1.0\n", **{"gt/labels.txt": "cat\ndog\n"}
    )
    with open_review(root, model="none") as review:
        (dog,) = review.boxes("img1/000001.jpg")
        assert dog.class_id == 1
        review.set_class(dog, 0)
        review.save()
    assert (root / "gt/gt.txt").read_text().startswith("1,1,9,9,30,30,1,1,1.0\n")


@pytest.mark.parametrize("way", ["", "b", "b/img1", "b/gt", "b/gt/gt.txt", "b/img1/000002.jpg"])
def test_every_way_into_a_folder_of_sequences(tmp_path, way):
    sequence(
        tmp_path / "all/a", "2,9,100,50,30,80,1,1,1\n", **{"gt/gt_val_half.txt": "1,8,9,9,30,80,1,1,1\n"}
    )
    sequence(tmp_path / "all/b")
    assert ids_by_image(tmp_path / "all" / way) == [[], [9], []] * (not way) + [[1, 5], [1], [1, 5]]


@pytest.mark.parametrize(
    ("names", "first", "ids"),
    [
        (["frame_000000", "frame_000001", "frame_000002"], 1, [1, 2, 3]),
        (["0", "1", "2"], 0, [1, 2, 3]),
        (["000001", "000002", "000003"], 0, [1, 2, 3]),
        (["000001", "000003"], 1, [1, 3]),
        (["cam2_0501", "cam2_0502", "cam2_0503"], 1, [1, 2, 3]),
        (["a", "b", "c"], 1, [1, 2, 3]),
    ],
)
def test_which_image_a_frame_is(tmp_path, names, first, ids):
    rows = "".join(f"{n + first},{n + 1},100,50,30,80,1,1,1\n" for n in range(3))
    root = sequence(tmp_path, rows, names)
    assert ids_by_image(root) == [[each] for each in ids]
    with open_review(root, model="none") as review:  # Without its first row, it is read as before.
        review.delete(review.boxes(f"img1/{names[0]}.jpg")[0])
        review.save()
    assert ids_by_image(root) == [[], *([each] for each in ids[1:])]


def test_visdrones_sequences(tmp_path):
    rows = "1,0,10,20,30,40,1,4,0,1\n1,1,100,20,90,90,0,0,0,0\n"
    root = write_files(tmp_path, {"sequences/uav1/0000001.jpg": None, "annotations/uav1.txt": rows})
    dataset = open_dataset(root)
    labels = dataset.read_labels("sequences/uav1/0000001.jpg")
    assert [dataset.names.label(each) for each in labels.boxes(SIZE).classes] == ["car"]
    assert len(labels.regions(SIZE)) == 1


def test_a_trackers_results_go_to_the_sequence_that_they_are_named_after(tmp_path):
    for name in "ab":
        sequence(tmp_path / "all" / name)
    results = {
        "a.txt": "1,7,9,9,30,80,0.5,-1,-1,-1\n",
        "b.txt": "2,8,9,9,30,80,0.25,-1,-1,-1\n",
        "c.txt": "2,9,9,9,30,80,0.25,-1,-1,-1\n",
    }
    found = open_predictions(write_files(tmp_path / "run", results), open_dataset(tmp_path / "all"))
    read = [found.read(f"{name}/img1/00000{n}.jpg", SIZE)[0] for name in "ab" for n in (1, 2)]
    assert [[(box.track, box.score) for box in each] for each in read] == [[(7, 0.5)], [], [], [(8, 0.25)]]


def test_an_export_keeps_ids_and_regions_where_the_format_can(tmp_path):
    data = sequence(tmp_path / "data")
    for format in ("coco", "mot"):
        export_dataset(open_dataset(data), format, data := tmp_path / format)
        assert ids_by_image(data) == [[1, 5], [1], [1, 5]]
    assert "2,2,200,100,60,120,0,7,1\n" in (data / "gt/gt.txt").read_text()
    outcome = import_dataset(data / "gt/gt.txt", tmp_path / "yolo")
    assert {len(row) for row in rows_of(tmp_path / "yolo")} == {5}
    assert "Track ids, left out" in str(outcome.warnings)
    import_dataset(tmp_path / "coco", tmp_path / "kept", keep_tracks=True)
    assert ids_by_image(tmp_path / "kept") == [[1, 5], [1], [1, 5]]


@pytest.mark.parametrize("row", [b"1,1,9,9,30,80,1,1,0.25\n", b"1,1,9,9,30,80,1,4.48,5.50,0\n"])
def test_a_deleted_row_comes_back_whole_into_a_file_that_was_read_again(row):
    before, after = (Mot().open(each, Context("gt.txt")) for each in (row, b"2" + row[1:]))
    assert after.with_parts([Part("1", before.part("1"))])[0].to_bytes() == row + b"2" + row[1:]


def test_a_frame_that_came_later_never_overwrites_its_rows(tmp_path):
    file = Mot().open(BY_ID.encode(), Context("gt.txt"))
    with pytest.raises(InputError, match="Open the dataset again"):
        file.with_parts([Part(None, file.part("1"))])


@pytest.mark.parametrize("seed", range(20))
def test_emptied_frames_come_back_to_the_byte(seed):
    chance = random.Random(seed)
    keys = [(frame, track) for frame in range(seed % 2, 6) for track in range(4) if chance.random() < 0.7]
    keys.sort(key=chance.choice([None, lambda key: key[::-1], lambda key: chance.random()]))
    end, gap = chance.choice(["\n", "\r\n"]), chance.choice([",", ", ", " ", "\t"])
    rows = [
        gap.join(map(str, (*key, chance.uniform(-9, 99), 5, 20, 30, chance.choice("01"), 1, 1)))
        for key in keys
    ]
    content = (end.join(rows) + chance.choice(["", end, f"{end}# The end.{end}"])).encode()
    file = Mot().open(content, Context("gt.txt"))
    frames = chance.sample(sorted(file.images), 3)
    emptied = file.with_parts([Part(each, b"") for each in frames])[0]
    again = Mot().open(emptied.to_bytes(), Context("gt.txt"))
    assert all(again.part(each) == (b"" if each in frames else file.part(each)) for each in file.images)
    assert emptied.with_parts([Part(each, file.part(each)) for each in frames])[0].to_bytes() == content


def test_two_annotators_new_objects_get_different_ids(cli, tmp_path):
    rows = "".join(f"{n},{n + 1},100,50,30,80,1,1,1\n" for n in range(1, 5))
    data = sequence(tmp_path / "data", rows, [f"frame_{n:06}" for n in range(4)])
    assert cli("split", data, "--among=a,b", "--model=none", "--out", tmp_path / "out")[0] == 0
    for name in "ab":
        first = min((tmp_path / "out" / name).glob("img1/*")).name
        with open_review(tmp_path / "out" / name) as review:
            review.add(f"img1/{first}", 0, (300, 200, 20, 40))
            review.save()
    assert cli("collect", data, tmp_path / "out")[0] == 0
    assert sorted(each for frame in ids_by_image(data) for each in frame) == [2, 3, 4, 5, 6, 1006]


@pytest.mark.parametrize("end", ["1,1,0.5", "1,-1,-1,-1"])
def test_a_drawn_box_is_undone_after_a_save_has_filled_its_row(tmp_path, end):
    root = sequence(tmp_path, rows := f"1,1,10,20,30,80,{end}\n2,1,12,20,30,80,{end}\n")
    with open_review(root, model="none") as review:
        review.add("img1/000002.jpg", 0, (200, 50, 20, 40))
        assert review.save() == 1 and review.undo()
    assert (root / "gt/gt.txt").read_text() == rows
