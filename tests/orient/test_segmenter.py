import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.geometry import iou, to_corners
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.detector.segmenter.crops import INPUT_SIDE, Masks, Square
from hbb2obb_gui.detector.segmenter.fitting import Fit, FitEvidence, doubts, fit_box
from hbb2obb_gui.detector.segmenter.sam import DEFAULT_SAM_MODEL, Sam, find_sam, sam_in_openvino, sam_in_torch
from hbb2obb_gui.detector.segmenter.segmenter import Segmenter
from tests.orient.stand_in import CARS, make_cars, overlap
from tests.support import NEEDS_TORCH

WITH_MARGIN = 0.75  # The margin that people leave brings a small, thin rectangle's IoU down to this.
GOOD = FitEvidence(score=0.96, reach=0.92, squareness=0.85, straightness=0.65, lead=1.0)


def fit_of(pixels, bounds):
    """With the white of the picture as the model's mask."""
    square = Square.around(bounds[:2], 1.4 * bounds[2:].max())
    crop = square.cut_from(pixels)
    logits = cv2.resize(crop[..., 0], (INPUT_SIDE // 4,) * 2, interpolation=cv2.INTER_AREA) - np.float32(127)
    masks = Masks(np.array([logits] * 4), np.ones(4, np.float32))
    return fit_box(bounds, square, crop, masks, masks)


def black():
    return np.zeros((300, 300, 3), np.uint8)


@given(st.floats(60, 200), st.floats(1.6, 4), st.floats(0, np.pi))
def test_a_rectangle_is_found_at_any_angle(length, ratio, angle):
    car = Frame(150, 150, length, max(length / ratio, 25), angle)
    pixels = cv2.fillPoly(black(), [np.rint(car.outline.points).astype(np.int32)], (255,) * 3)
    best = fit_of(pixels, car.outline.bounds).candidates[0]
    assert np.cos(4 * (best.frame.angle - angle)) > np.cos(np.radians(4 * 4))
    assert overlap(best.points, car) > WITH_MARGIN


def test_a_round_thing_stays_upright_and_nothing_gives_no_fit():
    bounds = np.array([150.0, 150, 80, 80])
    disc = cv2.circle(black(), (150, 150), 40, (255,) * 3, cv2.FILLED)
    assert fit_of(disc, bounds).candidates[0] == Frame(*bounds, 0).outline
    assert fit_of(black(), bounds) == Fit()


def test_a_doubt_names_what_speaks_most_against_its_fit():
    usual, squat = (Frame(0, 0, length, 40, 1).outline for length in (100, 45))
    fits = [Fit((usual,), GOOD)] * 5
    fits += [
        Fit((squat,), GOOD),
        Fit((usual,), GOOD._replace(squareness=0.4, score=0.9)),
        Fit(),
        Fit((squat,), GOOD),
    ]
    *_, plain, odd, ragged, empty, of_a_rare_class = doubts(np.array([0] * 8 + [1]), fits)
    assert 0 == plain.level == of_a_rare_class.level < odd.level < ragged.level < empty.level == 1
    assert "unusual for its class" in odd.reason and "no rectangle" in ragged.reason


@NEEDS_TORCH
def test_the_real_model_orients_and_snaps_and_encodes_a_crop_once(tmp_path, cli):
    try:
        model = find_sam(DEFAULT_SAM_MODEL, None, SILENT, may_download=True)
    except ReviewError as error:
        pytest.skip(str(error))
    root = make_cars(tmp_path)
    status, _, err = cli("orient", root, "--device", "cpu")
    assert status == 0 and "not OpenVINO" not in err
    written = np.loadtxt(root / "labels_obb/a.txt")[:, 1:]
    assert min(map(overlap, written, CARS)) > 0.8
    with open_review(root, hbb_dir=root / "labels_obb") as review:
        assert review.next().class_id == 1  # The box with nothing in it.

    pixels, bounds = cv2.imread(str(root / "images/a.png")), CARS[0].outline.bounds
    (in_torch,) = Segmenter(sam_in_torch(model, "cpu")).fit(pixels, bounds[None])
    assert overlap(written[0], in_torch.candidates[0].frame) > 0.95

    unseen = np.array([[80, 70, 0, 30], [80, 70, 30, 0], [900, 900, 50, 50]], float)
    sam, encoded = sam_in_openvino(model, SILENT), []
    assert Segmenter(sam).fit(pixels, unseen) == [Fit()] * 3
    assert cli("orient", root, "--out", root / "other", "--sam_model", model, "--device", "bogus")[0] == 2

    counting = Sam(lambda crops: encoded.append(crops) or sam.encoder(crops), sam.decoder, 1)
    snapper = Segmenter(counting).snapper(pixels)
    for found in (snapper.in_box(bounds + np.array([4, 3, 16, 12])), snapper.at_point(bounds[:2])):
        assert (
            iou(found.corners, to_corners(bounds)) > 0.85
            and overlap(found.outline.points, CARS[0]) > WITH_MARGIN
        )
    before = len(encoded)
    assert snapper.at_point(bounds[:2] - 2) and len(encoded) == before
