import json

import numpy as np
import pytest

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.dataset.images import image_size
from tests.support import write_files

SIZE = (400, 200)
A, B, C = "images/train/007.jpg", "images/train/t.001.jpg", "images/val/c.jpg"
LINE, ROW = "1 100 50 40 20 0.9\n", [1, 100, 50, 40, 20, 0.9]


@pytest.fixture
def opened(tmp_path):
    def open_with(files, name="out", images=(A, B, C)):
        dataset = open_dataset(write_files(tmp_path / "set", dict.fromkeys(images, b"")))
        files = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
        return open_predictions(write_files(tmp_path, files) / name, dataset)

    return open_with


def rows(predictions, images=(A, B, C)):
    read = [predictions.read(image, SIZE) for image in images]
    assert not any(problems for _, problems in read)
    return [None if found is None else found.rows(scores=True).tolist() for found, _ in read]


def result(image_id, **more):
    return {"image_id": image_id, "category_id": 1, "bbox": [80, 40, 40, 20], "score": 0.9} | more


@pytest.mark.parametrize("name", ["train/007.txt", "007.txt", "Train/007.TXT", "run 2/train/007.txt"])
@pytest.mark.parametrize("line", [LINE, "1 0.25 0.25 0.1 0.1 0.9"])
def test_a_folder_is_mirrored_or_flat_in_either_units(opened, name, line):
    predictions = opened(
        {f"out/{name}": line, "out/val/c.txt": "", "out/val/x.txt": LINE, "out/README.txt": "Hi"}
    )
    assert rows(predictions) == [[ROW], None, []]
    assert [name[-13:] for name in predictions.unmatched([A, B, C])] == ["out/val/x.txt"]


def test_rows_come_by_falling_confidence_and_five_fields_mean_certain(opened):
    predictions = opened(
        {"out/007.txt": "0 9 9 4 4 0.3\n1 9 9 4 4\n2 9 9 4 4 0.6\n", "out/classes.txt": "a\nb"}
    )
    assert predictions.read(A, SIZE)[0].rows(scores=True)[:, [0, 5]].tolist() == [[1, 1], [2, 0.6], [0, 0.3]]
    assert (predictions.names, predictions.unmatched([A])) == ({0: "a", 1: "b"}, [])


def test_a_second_annotators_dataset_stands_in(opened):
    files = {"out/images/val/c.jpg": "", "out/labels/train/007.txt": LINE[:-5], "out/data.yaml": "names: [a]"}
    for name in ("out", "out/labels"):
        predictions = opened(files, name)
        assert (rows(predictions), predictions.names) == ([[[*ROW[:5], 1]], None, None], {0: "a"})


def test_predictions_never_go_to_a_namesake(opened):
    twins = ("images/foo/0.jpg", "images/bar/0.jpg")
    assert rows(opened({"out/foo/0.txt": LINE}, images=twins), twins) == [[ROW], None]
    with pytest.raises(InputError, match=r"could be images/bar/0\.jpg, images/foo/0\.jpg"):
        opened({"flat/0.txt": LINE}, "flat", twins)


@pytest.mark.parametrize("name", ["predict", "predict/labels"])
def test_yolo_predict_writes_no_file_for_no_detections(opened, name):
    assert rows(opened({"predict/labels/007.txt": LINE}, name)) == [[ROW], [], None]
    assert rows(opened({"predict/007.jpg": "", "predict/c.jpg": ""}, name)) == [[ROW], None, []]


@pytest.mark.parametrize(
    "text",
    ["1 0.9 100 50 40 20\n", "1 0.99 0.5 0.5 0.4 0.3\n1 0.95 0.3 0.3 0.2 0.2\n1 0.6 0.5 0.5 0.1 0.1\n"],
)
def test_confidence_in_second_place_is_refused(opened, text):
    with pytest.raises(InputError, match="confidence second"):
        opened({"out/007.txt": text})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1 100 50 40 20 90\n", "from 0 to 1"), ("car 1 2 3 4\n", "class"), ("\0", "not text")],
)
def test_a_faulty_file_is_a_problem_and_not_an_empty_result(opened, text, cause):
    found, (problem,) = opened({"out/007.txt": text, "out/c.txt": LINE, "out/t.001.txt": LINE}).read(A, SIZE)
    assert found is None
    assert cause in problem.text


CORNERS, TRIANGLE = [(80, 50), (100, 40), (120, 50), (100, 60)], [(80, 40), (120, 40), (100, 60)]
KEYPOINTS = [(88, 44), (0, 0), (112, 56), (112, 44)]
ORIENTED, POLYGON = "1 .2 .25 .25 .2 .3 .25 .25 .3", "1 .2 .2 .3 .2 .25 .3"
POSE = "1 .25 .25 .1 .1 .22 .22 .9 .25 .25 .1 .28 .28 .8 .28 .22 .7"


def assert_is(predictions, form, points, score):
    found, problems = predictions.read(A, SIZE)
    box = found.at(0)
    assert (box.class_id, box.form, box.score, problems) == (1, form, score, [])
    np.testing.assert_allclose(box.bounds, ROW[1:5])
    np.testing.assert_allclose(box.outline.points, points)
    assert box.outline.visibility == ((2, 0, 2, 2) if form is Form.POSE else None)


@pytest.mark.parametrize(("tail", "score"), [("", 1), (" 0.9", 0.9), (" 0.9 7", 0.9), (" 7", 1)])
@pytest.mark.parametrize(
    ("line", "form", "points"),
    [(ORIENTED, Form.ORIENTED, CORNERS), (POLYGON, Form.POLYGON, TRIANGLE), (POSE, Form.POSE, KEYPOINTS)],
)
def test_ultralytics_shapes_with_or_without_confidence_and_track_id(opened, line, form, points, tail, score):
    assert_is(opened({"out/007.txt": f"{line}{tail}\n"}), form, points, score)


@pytest.mark.parametrize(
    ("files", "form", "points", "score"),
    [
        ({"007.txt": "1 80 50 100 40 120 50 100 60 0.75"}, Form.ORIENTED, CORNERS, 0.75),
        ({"007.txt": ORIENTED, "data.yaml": "task: segment\nnames: [a, b]"}, Form.POLYGON, CORNERS, 1),
        ({"007.txt": "1 .25 .25 .1 .1 .22 .22 2 0 0 0 .28 .28 2 .28 .22 2"}, Form.POSE, KEYPOINTS, 1),
        ({"007.txt": "1 .25 .25 .1 .1 .22 .22 0 0 .28 .28 .28 .22 .5"}, Form.POSE, KEYPOINTS, 0.5),
    ],
)
def test_other_tools_and_annotators_shapes(opened, files, form, points, score):
    assert_is(opened({f"out/{name}": text for name, text in files.items()}), form, points, score)


def test_a_trackers_boxes_keep_their_confidence(opened):
    predictions = opened({"out/007.txt": f"{LINE[:-1]} 7\n{LINE}"})
    assert rows(predictions) == [[ROW, ROW], None, None]
    assert "track id" in predictions.notices[0]


@pytest.mark.parametrize(
    ("shape", "form", "points"),
    [
        ({"bbox": None, "poly": np.ravel(CORNERS).tolist()}, Form.ORIENTED, CORNERS),
        ({"segmentation": [np.ravel(TRIANGLE).tolist()]}, Form.POLYGON, TRIANGLE),
        ({"keypoints": [88, 44, 0.9, 100, 50, 0.1, 112, 56, 0.8, 112, 44, 1]}, Form.POSE, KEYPOINTS),
    ],
)
def test_coco_results_keep_their_shapes(opened, shape, form, points):
    masks = [{"size": [200, 400], "counts": "abc"}, [[1, 2, 3]], [[]], [[1, None, 3, 4, 5, 6]]]
    results = [*(result(7, score=0.5, segmentation=each) for each in masks), result(7, **shape)]
    predictions = opened({"out.json": results}, "out.json")
    assert_is(predictions, form, points, 0.9)
    assert predictions.read(A, SIZE)[0].outlines[1:].tolist() == [None] * len(masks)


def test_hbb2obbs_oriented_boxes_stand_in(shared_copy):
    dataset, folder = open_dataset(shared_copy("songdo")), shared_copy("songdo-hbb2obb-output") / "labels_obb"
    found, problems = open_predictions(folder, dataset).read("images/04433.jpg", (3840, 2160))
    corners = np.array([each.points for each in found.outlines if each.oriented])
    assert np.array_equal(corners.reshape(-1, 8), np.loadtxt(folder / "04433.txt")[:, 1:]) and not problems


def test_coco_ids_are_stems_or_numbers(opened):
    predictions = opened(
        {"r.json": [result(7.0), result("t.001", category_name="bus "), result(99)]}, "r.json"
    )
    assert rows(predictions) == [[ROW], [ROW], None]
    assert (predictions.names, predictions.unmatched([A, B, C])) == ({1: "bus"}, ["99"])


def test_coco_ids_go_through_the_annotations_beside_them(opened):
    images = [{"id": 7, "file_name": "val\\c.jpg"}, {"id": 8, "file_name": "007.jpg"}]
    truth = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "bus"}]}
    for name in ("out", "out/r.json"):
        predictions = opened({"out/r.json": [result(7)], "out/truth.json": truth}, name)
        assert (rows(predictions), predictions.names) == ([[], None, [ROW]], {1: "bus"})
    with pytest.raises(InputError, match="different images"):
        opened({"out/other.json": truth | {"images": [{"id": 7, "file_name": "x.jpg"}]}}, "out/r.json")


def test_ultralytics_results_count_classes_from_one(opened):
    predictions = opened({"r.json": [result(7, file_name="007.jpg", category_id=2)]}, "r.json")
    assert rows(predictions) == [[ROW], None, None]
    assert "from 1" in predictions.notices[0]


def test_faulty_results_and_other_sizes_are_problems(opened):
    faulty = [result(1, bbox=[1, 2, 3]), result(1, score=float("nan")), result(1, bbox=[1, 2, -3, 4])]
    images = [{"id": 1, "file_name": "c.jpg", "width": 200, "height": 400}]
    predictions = opened({"r.json": {"images": images, "annotations": [result(1), *faulty]}}, "r.json")
    found, (size, left_out) = predictions.read(C, SIZE)
    assert found.rows(scores=True).tolist() == [ROW]
    assert "200 × 400" in size.text
    assert "3 results" in left_out.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ({"a": 1}, "no COCO results"),
        ([1], "no COCO results"),
        ({"images": [3]}, "file_name"),
    ],
    ids=range(5),
)
def test_other_json_is_refused(opened, content, cause):
    with pytest.raises(InputError, match=cause):
        opened({"r.json": content}, "r.json")


def test_a_wrong_path_is_refused(opened):
    with pytest.raises(InputError, match="don't exist"):
        opened({})


def test_real_folder_of_predictions(shared_copy):
    dataset = open_dataset(shared_copy("txl-pbc"))
    predictions, images = (
        open_predictions(shared_copy("txl-pbc-predictions"), dataset),
        list(dataset.iter_images()),
    )
    assert (sum(map(len, rows(predictions, images))), predictions.unmatched(images)) == (6248, [])


def test_real_predictions_in_other_formats(shared_copy):
    dataset = open_dataset(root := shared_copy("padilla-voc"))
    for name in ("abs_xywh", "abs_xyx2y2", "rel_xywh"):
        with pytest.raises(InputError, match="confidence second"):
            open_predictions(root / "dets" / name, dataset)
    coco, image = open_predictions(root / "dets/coco_format", dataset), "images/2007_000033.jpg"
    found, problems = coco.read(image, image_size(dataset.image_path(image)))
    assert (coco.names[found.classes[0]], problems) == ("aeroplane", [])
    assert found.rows(scores=True)[0, 1:] == pytest.approx([369, 205, 76, 30, 0.911252])


def test_real_results_list(shared_copy, opened):
    image = "images/0000321_00000_d_0000015.jpg"
    predictions = opened({}, shared_copy("sahi-coco") / "coco_evaluate/result.json", [image])
    found, problems = predictions.read(image, (1360, 765))
    assert (predictions.names[found.classes[0]], found.bounds[0].tolist(), problems) == (
        "car",
        [708.5, 576, 103, 64],
        [],
    )
    assert predictions.unmatched([image]) == ["0000063_02235_d_0000003.jpg"]


def test_a_pose_of_one_keypoint_with_a_confidence_is_no_oriented_box(opened):
    (box,), problems = opened({"out/007.txt": "1 100 50 40 20 110 45 2 0.9\n"}).read(A, SIZE)
    assert (box.form, box.score, box.bounds.tolist(), problems) == (Form.POSE, 0.9, ROW[1:5], [])


@pytest.mark.parametrize("bbox", [[80, 40, 120, 60], [100, 50, 40, 20]])
def test_coco_results_with_corners_or_centres_are_read_as_they_fit(tmp_path, bbox):
    files = {
        "set/images/c.png": None,
        "set/labels/c.txt": LINE[:-5],
        "r.json": json.dumps([result("c", bbox=bbox)]),
    }
    predictions = open_predictions(write_files(tmp_path, files) / "r.json", open_dataset(tmp_path / "set"))
    assert rows(predictions, ["images/c.png"]) == [[ROW]]
    assert "fit the labels only as" in predictions.notices[-1]
