"""Track ids in every format that has them: read, given to new boxes, changed, and saved."""

import json

import numpy as np
import pytest

from hbb2obb_gui.core.boxes import NO_TRACK, Box
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.dataset.labels.diff import LineEdit
from hbb2obb_gui.dataset.labels.merge import merge_edits
from hbb2obb_gui.dataset.labels.objects import real_differences
from tests.support import write_files

SIZE = (400, 300)
# By frame: id, left and top. Boxes are 40 × 60. The last frame has no labels.
FRAMES = [[(0, 20 + 3 * n, 30), (3, 200, 100 + 2 * n)] for n in range(3)] + [[(0, 29, 30), (8, 300, 200)], []]
NAMES = [f"{n:03}" for n in range(len(FRAMES))]
LABELLED = list(zip(NAMES, FRAMES[:-1], strict=False))


def rows(row):
    files = {f"labels/{name}.txt": "".join(row(*each) for each in boxes) for name, boxes in LABELLED}
    return files | {"classes.txt": "car\n"}


def coco(fields):
    images = [{"id": n, "file_name": f"{name}.png"} for n, name in enumerate(NAMES)]
    objects = [(n, *each) for n, boxes in enumerate(FRAMES) for each in boxes]
    annotations = [
        {"id": at, "image_id": n, "category_id": 1, "bbox": [x, y, 40, 60]} | fields(track)
        for at, (n, track, x, y) in enumerate(objects, 1)
    ]
    document = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]}
    return {"annotations/all.json": json.dumps(document)}


def voc(fields):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"

    def text(boxes):
        objects = (f"<name>car</name>{box.format(x, y, x + 40, y + 60)}{fields(n)}" for n, x, y in boxes)
        return f"<annotation>{''.join(f'<object>{each}</object>' for each in objects)}</annotation>"

    return {f"annotations/{name}.xml": text(boxes) for name, boxes in LABELLED}


def cvat_attributes(track):
    pairs = (("track_id", track), ("keyframe", False))
    each = "".join(f"<attribute><name>{k}</name><value>{v}</value></attribute>" for k, v in pairs)
    return f"<attributes>{each}</attributes>"


def table(heading):
    lines = (
        f"{name}.png,{n},car,{x},{y},{x + 40},{y + 60}\n" for name, boxes in LABELLED for n, x, y in boxes
    )
    return {"labels.csv": f"filename,{heading},class,xmin,ymin,xmax,ymax\n" + "".join(lines)}


def labelme(frames=LABELLED):
    def shape(track, x, y):
        points = [[x, y], [x + 40, y + 60]]
        return {"label": "car", "points": points, "group_id": track, "shape_type": "rectangle"}

    return {
        f"images/{name}.json": json.dumps({"shapes": [shape(*b) for b in boxes]}) for name, boxes in frames
    }


FORMATS = {
    "yolo": rows(lambda n, x, y: f"0 {x + 20} {y + 30} 40 60 {n}\n"),
    "jde": rows(lambda n, x, y: f"0 {n} {(x + 20) / 400:.4f} {(y + 30) / 300:.4f} 0.1 0.2\n"),
    "coco": coco(lambda n: {"track_id": n}),
    "coco-video": coco(lambda n: {"instance_id": n}),
    "cvat-coco": coco(lambda n: {"attributes": {"occluded": False, "track_id": n, "keyframe": False}}),
    "imagenet-vid": voc(lambda n: f"<trackid>{n}</trackid>"),
    "cvat-voc": voc(cvat_attributes),
    "csv": table("Track ID"),
    "csv-id": table("id"),
    "labelme": labelme(),
}


def dataset_of(root, files):
    return open_dataset(write_files(root, {f"images/{name}.png": None for name in NAMES} | files))


def labels_of(dataset, frame):
    return dataset.read_labels(f"images/{NAMES[frame]}.png")


def saved(dataset, frame, labels, lines):
    """The frame's ids, once these lines have been written and read back."""
    image = f"images/{NAMES[frame]}.png"
    file, path = dataset.label_content(image)[0], dataset.label_path(image)
    part = labels.with_lines(lines).to_bytes()
    path.write_bytes(dataset.files.with_parts(file, dataset.read_file(path), {image: part}))
    return labels_of(open_dataset(dataset.root), frame).boxes(SIZE).track_ids.tolist()


def new_box(track):
    return Box(0, np.array([120.0, 200, 40, 60]), track=track)


@pytest.fixture(params=FORMATS)
def dataset(request, tmp_path):
    return dataset_of(tmp_path, FORMATS[request.param])


def test_a_new_box_takes_its_tracks_id_or_one_that_no_frame_has(dataset):
    labels = labels_of(dataset, 0)
    new = [labels.new_line(new_box(track), SIZE) for track in (8, NO_TRACK, 3)]
    new.append(labels.copied_line(labels.objects(SIZE)[labels.box_lines[1]], new_box(NO_TRACK), SIZE))
    assert saved(dataset, 0, labels, [*labels.lines, *new]) == [0, 3, 8, 9, 10, 11]

    empty = labels_of(dataset, 4)
    pasted = empty.copied_line(labels.objects(SIZE)[labels.box_lines[0]], new_box(NO_TRACK), SIZE)
    assert empty.holds_tracks
    assert saved(dataset, 4, empty, [*empty.lines, empty.new_line(new_box(3), SIZE), pasted]) == [3, 0]


def test_a_changed_id_is_a_change_that_survives_a_merge(dataset):
    labels = labels_of(dataset, 1)
    old = labels.lines[at := int(labels.box_lines[1])]
    ours = labels.changed_line(old, SIZE, track=5)
    assert real_differences(labels.object_of(old, SIZE), labels.object_of(ours, SIZE))
    assert ("keyframe" in old) == ("true" in ours.lower())

    theirs = labels.edited(
        [LineEdit(at, old, labels.changed_line(old, SIZE, bounds=np.array([224.0, 132, 40, 60])))]
    )
    edits, clashes = merge_edits(labels, [LineEdit(at, old, ours)], theirs, SIZE, {})
    merged = theirs.edited(edits)
    assert not clashes
    assert merged.boxes(SIZE).bounds[1].round().tolist() == [224, 132, 40, 60]
    assert saved(dataset, 1, merged, merged.lines) == [0, 5]


@pytest.mark.parametrize(
    "files",
    [
        rows(lambda n, x, y: f"0 {x + 20} {y + 30} 40 60 {(x + y) % 70 + 25}\n"),  # Percentages.
        rows(lambda n, x, y: f"0 {x + 20} {y + 30} 40 60 90\n"),  # Angles.
        labelme(
            [(name, [(1, 300 * (n % 2), 30), (2, 300 - 300 * (n % 2), 200)]) for n, name in enumerate(NAMES)]
        ),
        coco(lambda n, numbers=iter(range(99)): {"instance_id": next(numbers)}),  # noqa: B008
    ],
)
def test_numbers_that_follow_no_object_are_no_ids(tmp_path, files):
    labels = labels_of(dataset_of(tmp_path, files), 0)
    assert (len(labels.box_lines), labels.boxes(SIZE).tracks, labels.holds_tracks) == (2, None, False)


@pytest.mark.parametrize(
    "row", ["0 {1} {2} 40 60 0.9 {0}\n", "0 {1} {2} 40 60 {0}\n", "0 {0} {1} {2} 40 60 0.9\n"]
)
def test_a_trackers_text_has_its_ids(tmp_path, row):
    found = rows(lambda n, x, y: row.format(n + 11, x + 20, y + 30))
    write_files(tmp_path / "run", found)
    dataset = dataset_of(tmp_path / "data", rows(lambda n, x, y: f"0 {x + 20} {y + 30} 40 60\n"))
    boxes = open_predictions(tmp_path / "run/labels", dataset).read("images/003.png", SIZE)[0]
    assert boxes.track_ids.tolist() == [11, 19]


def test_coco_results_have_their_ids(tmp_path):
    dataset = dataset_of(tmp_path, FORMATS["coco"])
    results = json.loads(coco(lambda n: {"score": 0.9, "track_id": n + 11})["annotations/all.json"])
    write_files(tmp_path, {"run/results.json": json.dumps(results["annotations"])})
    boxes = open_predictions(tmp_path / "run/results.json", dataset).read("images/003.png", SIZE)[0]
    assert boxes.track_ids.tolist() == [11, 19]
