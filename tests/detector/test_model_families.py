import json
import shutil
import socket

import cv2
import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import content_hash
from hbb2obb_gui.core.geometry import to_centres
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.detector import detect_hbb, load_detector
from hbb2obb_gui.detector.runtimes.compiling import Unconvertible
from hbb2obb_gui.detector.runtimes.openvino_runtime import OpenVinoRuntime
from hbb2obb_gui.detector.runtimes.yolo_export import export_yolo
from hbb2obb_gui.detector.weights.downloads import Unreachable
from hbb2obb_gui.detector.weights.origins import digest
from tests.support import NEEDS_TORCH, write_files

pytestmark = [NEEDS_TORCH, pytest.mark.filterwarnings("ignore:::torch", "ignore:::ultralytics")]
RELEASED_OPTIONS = {"conf": 0.05, "iou": 0.7, "classes": None, "max_det": 30_000}
NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), dtype=np.uint8)


def assert_same_boxes(found, expected, pixels=0.05):
    """In any order, since a random model's confidences nearly tie. Gives each box's counterpart."""
    assert len(found) == len(expected) > 3
    errors = np.abs(found.rows(scores=True)[:, None] - expected).max(axis=2)
    assert errors.min(axis=1).max() < pixels
    return errors.argmin(axis=1)


def assert_same_outlines(found, result):
    """`result` is Ultralytics' own."""
    if result.obb is not None:
        points = result.obb.xyxyxyxy.numpy()
        bounds = to_centres(np.hstack([points.min(axis=1), points.max(axis=1)]))
        order = assert_same_boxes(found, np.column_stack([result.obb.cls, bounds, result.obb.conf]))
        ours = np.array([each.points for each in found.outlines])
        assert (
            shapely.hausdorff_distance(shapely.polygons(ours), shapely.polygons(points[order])).max() < 0.05
        )
        assert {found.at(each).form for each in range(len(found))} == {Form.ORIENTED}
    elif result.masks is not None:
        theirs = [each for each in result.masks.xy if len(each) > 2 and np.ptp(each, axis=0).all()]
        ours = [each.points for each in found.outlines if each]
        assert len(ours) == len(theirs) > 3
        ours, theirs = ([KDTree(each) for each in side] for side in (ours, theirs))
        for one in ours:  # A pixel that is on the threshold may fall either way.
            assert any(
                all((a.query(b.data)[0] < 0.05).mean() > 0.95 for a, b in ((one, other), (other, one)))
                for other in theirs
            )
    else:
        boxes = result.boxes.numpy()
        order = assert_same_boxes(found, np.column_stack([boxes.cls, boxes.xywh, boxes.conf]))
        if result.keypoints is None:
            assert found.outlines is None
            return
        theirs = result.keypoints.data.numpy()[order]
        seen = np.array([each.visibility for each in found.outlines]) == 2
        assert seen.any() and (theirs[seen, 2] > 0.499).all() and (theirs[~seen, 2] < 0.501).all()
        ours = np.array([each.points for each in found.outlines])
        np.testing.assert_allclose(ours, theirs[..., :2] * seen[..., None], atol=0.05)


@pytest.mark.parametrize("family", ["yolov8n-obb", "yolov8n-seg", "yolov8n-pose", "yolo26n"])
def test_each_family_gives_ultralytics_shapes_on_both_runtimes(random_model, make_engine, tmp_path, family):
    weights, image = random_model(family), cv2.resize(NOISE, (200, 130)) if "-" in family else NOISE
    engine = make_engine(
        weights, runtime="torch", imgsz=128, iou=0.5, max_det=40 if "seg" in family else None
    )
    options = engine.settings.options()
    (result,) = load_detector(weights)(image, verbose=False, **options)
    export_yolo(weights, content_hash(weights), False, tmp_path)
    assert_same_outlines(engine.detect(image), result)
    assert_same_outlines(OpenVinoRuntime(tmp_path, SILENT).detect(image, options), result)


@pytest.mark.parametrize(
    ("family", "task"),
    [("yolov8n-obb", "task: obb"), ("yolov8n-seg", "task: segment"), ("yolov8n-pose", "kpt_shape: [17, 3]")],
)
def test_shapes_reach_the_labels_and_come_back_from_files(random_model, cli, tmp_path, family, task):
    data = write_files(
        tmp_path / "data", {"data.yaml": f"{task}\nnc: 3", "images/a.png": None, "labels/a.txt": ""}
    )
    weights, size = random_model(family), (512, 384)  # No smaller than a random model's boxes.
    cv2.imwrite(str(data / "images/a.png"), image := np.tile(NOISE, (4, 4, 1)))

    def read(folder):
        return open_predictions(tmp_path / folder, open_dataset(data)).read("images/a.png", size)[0]

    (result,) = load_detector(weights)(image, imgsz=512, max_det=5, verbose=False)
    result.save_txt(tmp_path / "theirs/a.txt", save_conf=True)
    assert_same_outlines(read("theirs"), result)
    model = ("--model", weights, "--runtime", "torch", "--imgsz", 512, "--max_det", 5)
    assert cli("detect", data, *model, "--out", tmp_path / "ours")[0] == 0
    assert_same_outlines(found := read("ours"), result)

    with open_review(data, appearance=False) as review:
        review.accept(extra := review.next())
    label = open_dataset(data).read_labels("images/a.png").boxes(size).at(0)
    own = found.at(np.abs(found.bounds - extra.detected_box).sum(axis=1).argmin()).outline
    assert (label.form, label.outline.visibility) == (own.form, own.visibility)
    np.testing.assert_allclose(np.clip(label.outline.points, 0, size), np.clip(own.points, 0, size), atol=0.5)


def test_an_export_keeps_its_masks(random_model, make_engine, tmp_path):
    weights = shutil.copyfile(random_model("yolov8n-seg"), tmp_path / "best.pt")
    model = load_detector(weights)
    model.model.task = "segment"  # As training leaves it.
    exported = model.export(imgsz=128, format="onnx", simplify=False)
    engine = make_engine(exported, imgsz=128, max_det=40)
    (result,) = load_detector(exported)(NOISE, verbose=False, **engine.settings.options())
    assert result.masks
    assert_same_outlines(engine.detect(NOISE), result)


@pytest.mark.parametrize("family", ["yolov8n-obb", "yolov8n-seg", "yolov8n-pose", "yolo26n"])
def test_boxes_that_were_cached_without_their_outlines_are_not_used(random_model, make_engine, family):
    weights = random_model(family)
    engine = make_engine(weights)
    released = digest(
        json.dumps([content_hash(weights), {**RELEASED_OPTIONS, "imgsz": 960}, None, False], sort_keys=True)
    )
    assert (engine.fingerprint() == released) == (family == "yolo26n")


def test_detect_hbb_gives_a_rotated_box_as_the_box_around_it(random_model):
    weights = random_model("yolov8n-obb")
    points = (
        load_detector(weights)(NOISE, imgsz=128, verbose=False)[0].obb.xyxyxyxy.numpy().clip(0, (128, 96))
    )
    rows = detect_hbb(NOISE, weights, imgsz=128)
    assert len(rows)
    np.testing.assert_allclose(rows[:, 3:5], np.ptp(points, axis=1), atol=0.01)


def test_an_end_to_end_head_is_not_held_to_300(random_model, make_engine):
    engine = make_engine(random_model("yolo26n"), imgsz=256, model_kwargs={"nms": False})
    assert len(engine.detect(NOISE)) > 300


def test_rt_detr_runs_with_torch(random_model, make_engine, tmp_path):
    weights = random_model("yolov8n-rtdetr")
    rows = make_engine(weights, runtime="torch", imgsz=128, conf=0).detect(NOISE).rows(scores=True)
    assert rows.shape == (300, 6) and (np.diff(rows[:, 5]) <= 0).all()
    with pytest.raises(Unconvertible, match="RT-DETR"):
        export_yolo(weights, content_hash(weights), False, tmp_path)


@pytest.mark.parametrize("export", [{"format": "onnx", "simplify": False}, {"format": "openvino"}], ids=str)
def test_an_export_gives_its_checkpoints_boxes(demo_weights, scenes, make_engine, tmp_path, export):
    weights = shutil.copyfile(demo_weights, tmp_path / "demo.pt")
    exported = load_detector(weights).export(imgsz=(256, 256), **export)
    engine = make_engine(exported, conf=0.5)
    junction = scenes[0].image[200:540, 450:790]
    expected = detect_hbb(junction, weights, imgsz=256, conf=0.5)
    assert_same_boxes(engine.detect(junction), expected, pixels=1)
    assert engine.names[1] == "Bus"


def test_detr_finds_the_cat_and_stays_off_the_network_once_downloaded(make_engine, shared_copy, monkeypatch):
    pytest.importorskip("transformers")
    data = shared_copy("padilla-voc")
    try:
        assert make_engine("facebook/detr-resnet-50").locate(True) == "facebook/detr-resnet-50"
    except Unreachable as error:
        pytest.skip(str(error))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: pytest.fail(f"looked up {args}"))
    monkeypatch.setattr(socket.socket, "connect", lambda *args: pytest.fail(f"connected to {args}"))
    engine = make_engine("facebook/detr-resnet-50", conf=0.9)
    image = cv2.imread(str(data / "images" / "2007_000528.jpg"))
    rows = engine.detect(image).rows()
    assert [engine.names[label] for label in rows[:, 0]] == ["cat"]
    np.testing.assert_allclose(rows[0, 1:5], [221.5, 189.0, 195.0, 242.0], atol=15)
    assert "N/A" not in engine.names.values()


def test_a_transformers_folder_runs_no_code_of_its_own_and_no_classifier(make_engine, tmp_path):
    pytest.importorskip("transformers")
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"architectures": ["ResNetForImageClassification"]}', newline="")
    with pytest.raises(InputError, match="is a classifier"):
        make_engine(tmp_path).load()
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", newline="")
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}', newline=""
    )
    (tmp_path / "preprocessor_config.json").write_text(
        '{"auto_map": {"AutoImageProcessor": "own.Own"}}', newline=""
    )
    with pytest.raises(InputError, match="its own code"):
        make_engine(tmp_path).load()
    assert not (tmp_path / "ran").exists()
