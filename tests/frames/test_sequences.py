"""Which images are taken for frames, and the camera's motion between them."""

import json
import os
from contextlib import closing
from itertools import pairwise

import cv2
import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.clips import STILL
from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.frames import Frames, likeness, probing
from hbb2obb_gui.dataset.frames.names import runs_in, steps_of
from hbb2obb_gui.dataset.scenes import with_clips_whole
from hbb2obb_gui.review.opening import Request, begin_review, storeless_review
from hbb2obb_gui.review.tracks.sequences import judge_sequences
from hbb2obb_gui.tasks.demo import CLIP_FRAMES, DEMO_IMGSZ, demo_request
from hbb2obb_gui.tasks.team.split import share_out
from tests.support import NEEDS_TORCH, REPOSITORY, write_files

SIZE = (192, 128)
BLACK = np.zeros((*SIZE[::-1], 3), np.uint8)


def film(seed, count, pan=0j, turn=1 + 0j):
    """Two things move over a textured ground, and the scene moves by `turn` and `pan` with each frame."""
    rng = np.random.default_rng(seed)
    ground = cv2.resize(rng.integers(40, 215, (40, 70, 3), np.uint8), None, fx=8, fy=8, interpolation=2)
    factor, shift, frames = 1 + 0j, -200 - 100j, []
    for at in range(count):
        corner = shift + (factor - 1) * (0.5 + 0.5j)  # OpenCV counts from a pixel's centre.
        matrix = np.array([[factor.real, -factor.imag, corner.real], [factor.imag, factor.real, corner.imag]])
        frames.append(frame := cv2.warpAffine(ground, matrix, SIZE, borderMode=cv2.BORDER_REFLECT))
        frame[30:45, 3 * at % 170 :][:, :20], frame[80:100, 150 - 2 * at % 150 :][:, :15] = 255, 0
        factor, shift = turn * factor, turn * shift + pan
    return frames


def stills(count):
    return [film(100 + seed, 1)[0] for seed in range(count)]


def write(root, pictures, names=None):
    names = names or [f"images/{number}" for number in range(len(pictures))]
    files = {"classes.txt": "thing\n"}
    for name, picture in zip(names, pictures, strict=True):
        is_file = isinstance(picture, bytes)
        files[f"{name}.jpg"] = picture if is_file else cv2.imencode(".jpg", picture)[1].tobytes()
        files[f"{name.replace('images/', 'labels/')}.txt"] = "0 .5 .5 .2 .2\n"
    return write_files(root, files)


def clips_of(root, frames=None, step=1):
    with storeless_review(Request(root, frames=frames).dataset(), print) as review:
        return judge_sequences(review, list(review.dataset.iter_images())[::step], SILENT).clips


def lengths(root, frames=None, step=1):
    return [len(clip) for clip in clips_of(root, frames, step)]


@pytest.fixture
def decoded(monkeypatch):
    paths, read = [], likeness.read_grey
    monkeypatch.setattr(likeness, "read_grey", lambda path, area: paths.append(path) or read(path, area))
    return paths


def test_a_fixed_camera_is_exactly_still_by_day_and_by_night(tmp_path):
    frames = [255 - each if at % 3 == 1 else each // (1 + at % 3 * 3) for at, each in enumerate(film(0, 9))]
    names = [f"images/gate_2024-02-{28 + at // 5}_{at % 5 * 4:02}-00-00" for at in range(9)]
    (clip,) = clips_of(write(tmp_path, frames, names))
    assert (clip.motions == STILL).all() and clip.times.tolist() == [0, 1, 2, 3, 4, 6, 7, 8, 9]


@pytest.mark.parametrize("seed", range(4))
def test_a_moving_cameras_motion_is_found_within_half_a_pixel(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pan, turn = complex(*rng.uniform(-1, 1, 2)) * 3**seed, np.exp(complex(*rng.uniform(-0.02, 0.02, 2)))
    (clip,) = clips_of(write(tmp_path, film(seed, 5, pan, turn)))
    points = np.array([0, 96 + 64j, 192 + 128j])
    found = clip.motions[1:, :1] * points + clip.motions[1:, 1:]
    assert np.abs(found - (turn * points + pan)).max() < 0.5 and (clip.motions[0] == STILL).all()


def test_clips_and_stills_that_are_numbered_through_are_told_apart(tmp_path):
    clips = clips_of(write(tmp_path, [*film(0, 12), *film(1, 14, 4), *stills(5), *film(2, 11)]))
    assert [clip.images for clip in clips] == [
        [f"images/{number}.jpg" for number in numbers]
        for numbers in (range(12), range(12, 26), range(31, 42))
    ]


@pytest.mark.parametrize("odd", [BLACK, BLACK + 255, b"broken", BLACK[:50]], ids=range(4))
@pytest.mark.parametrize(("at", "pan"), [(1, 0), (4, 3), (7, 0)])
def test_an_odd_frame_is_left_out_and_the_clip_goes_on(tmp_path, odd, at, pan):
    frames = film(0, 9, pan)
    frames[at] = odd
    (clip,) = clips_of(write(tmp_path, frames))
    assert clip.times.tolist() == [each for each in range(9) if each != at]
    assert clip.motions[1:, 1] == pytest.approx(pan * np.diff(clip.times), abs=0.5)


def test_roboflows_scattered_frames_are_one_clip_with_their_own_times(tmp_path):
    numbers, frames = [0, 1, 2, 5, 6, 9, 10, 11], film(0, 12, 2)
    splits = ["train", "valid", "train", "test"] * 2
    names = [f"{split}/images/a_mp4-{n}_jpg.rf.{99 - n}f" for split, n in zip(splits, numbers, strict=True)]
    (clip,) = clips_of(write(tmp_path, [frames[at] for at in numbers], names))
    assert clip.images == [f"{name}.jpg" for name in names] and clip.times.tolist() == numbers


def test_splits_with_the_same_names_are_videos_of_their_own(tmp_path):
    names = [f"images/{split}/{number}" for split in ("train", "val") for number in range(5)]
    assert lengths(write(tmp_path, film(0, 10), names)) == [5, 5]


@pytest.mark.parametrize(
    ("augmented", "expected"),
    [
        (lambda frame: frame // 2, [6]),
        (lambda frame: frame[:, ::-1], []),
        (lambda frame: cv2.resize(frame[9:, 14:], SIZE), []),
    ],
)
def test_augmented_copies_are_not_successive_frames(tmp_path, augmented, expected):
    pictures = [copy for frame in film(0, 6) for copy in (frame, augmented(frame))]
    names = [f"images/{at // 2}_jpg.rf.{at * 7 % 10}" for at in range(12)]
    assert lengths(write(tmp_path, pictures, names)) == expected


def stamped(picture):
    for row in (10, 125):
        cv2.putText(picture, "2024-01-01 12:00 CAMERA", (2, row), 0, 0.4, (255, 255, 255))
    return picture


@pytest.mark.parametrize(
    "pictures",
    [
        lambda: [stamped(each) for each in stills(8)],
        lambda: [BLACK + number for number in range(8)],
        lambda: stills(1) * 8,
        lambda: [stills(1)[0][at * 11 % 20 :, at * 17 % 30 :][:105, :160] for at in range(8)],
    ],
    ids=["stamped", "blank", "copies", "crops"],
)
def test_these_are_no_frames(tmp_path, pictures):
    assert lengths(write(tmp_path, pictures())) == []


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("f9 f10 f20", [1, 10]),
        ("a1_8 a1_9 a2_0 a2_1", [1, np.inf, 1]),
        ("7_cam1 9_cam1 10_cam1", [2, 1]),
        ("20231231235959 20240101000001", [2000]),
        ("12-00-59 12-01-00", [1]),
        ("f00000007 f00000009", [2]),
        ("1305031102.75 1305031103.25", [0.5]),
        ("a b c", [1, 1]),
        ("1_9 2_3 3_7", [1, 1]),
    ],
)
def test_what_names_say_of_time(names, steps):
    assert steps_of(names.split()).tolist() == steps


def test_cameras_that_take_turns_are_runs_of_their_own():
    runs = runs_in([f"{number}_cam{camera}.jpg" for number in (9, 10) for camera in (1, 2)])
    assert [run.names for run in runs] == [["9_cam1", "10_cam1"], ["9_cam2", "10_cam2"]]


def test_what_tools_add_to_a_name_is_passed_over():
    (run,) = runs_in(["9b1f03ce-f2.jpg", "f1_aug1.jpg", "f1.jpg", "f3_0c4e77a1b2.jpg"])
    assert run.names == ["f1", "f1", "f2", "f3"]


def test_any_names_give_clips_that_rise_in_time_and_share_no_image(tmp_path):
    rng = np.random.default_rng(0)
    parts = ["a", "_", "0", "17", "20240230", "99-59-59", "٣", ".rf.1", " ", "9" * 40, "cam1"]
    names = {"images/x" + "".join(rng.choice(parts, rng.integers(1, 4))) + "y" for _ in range(80)}
    clips = clips_of(write(tmp_path, [BLACK] * len(names), sorted(names)), Frames.YES)
    images = [image for clip in clips for image in clip.images]
    assert images and len(set(images)) == len(images)
    assert all((np.diff(clip.times) >= 1).all() and len(clip.times) == len(clip) > 1 for clip in clips)


def test_yes_cuts_only_where_the_size_or_the_name_changes(tmp_path):
    names = [f"images/{video}_{number}" for video in ("a1", "a2", "b") for number in range(6)]
    root = write(tmp_path, [*stills(6), *[BLACK] * 9, *[BLACK[:50]] * 3], names)
    assert (lengths(root), lengths(root, Frames.YES)) == ([], [6, 6, 3, 3])


def test_the_option_is_remembered_and_reaches_a_child_process(tmp_path, cli):
    root = write(tmp_path / "data", [BLACK] * 9)
    (root / "labels/4.txt").write_text("")

    def gaps(*flags):
        report = json.loads(cli("report", root, "--model=none", "--format=json", *flags)[1])
        return [each["image"] for each in report["findings"] if each["kind"] == "gap"]

    assert (gaps(), gaps("--frames", "yes"), gaps()) == ([], ["images/4.jpg"], ["images/4.jpg"])
    with begin_review(Request(root), print) as review, closing(review.guest.open()) as guest:
        assert guest.dataset.frames is Frames.YES
    with open_review(root, model="none", frames="no") as review:
        assert review.next() is None
    with pytest.raises(InputError, match="auto, yes, no"):
        open_review(root, frames="maybe")


def test_pictures_are_decoded_once_even_if_the_first_look_was_stopped(tmp_path, decoded):
    frames = film(0, 70, 2)

    def judge(progress=SILENT):
        decoded.clear()
        with begin_review(Request(tmp_path), print) as review:
            clips = judge_sequences(review, list(review.dataset.iter_images()), progress).clips
        return [len(clip) for clip in clips]

    write(tmp_path, frames[:66])
    with pytest.raises(Cancelled):
        judge(Progress(cancelled=lambda: len(decoded) > 80))
    assert judge() == [66] and len(decoded) < 90
    assert judge() == [66] and not decoded
    write(tmp_path, frames[66:], [f"images/{number}" for number in range(66, 70)])
    assert judge() == [70] and len(decoded) < 30
    write(tmp_path, [BLACK], ["images/30"])
    assert judge() == [69]


@pytest.mark.parametrize("pan", [0, 2])
def test_a_large_dataset_is_probed_sparsely_and_its_cut_is_found(tmp_path, decoded, monkeypatch, pan):
    monkeypatch.setattr(probing, "MOST_MEASURED", 100)
    write(tmp_path / "few", [*film(0, 7, pan), *(each // 3 for each in film(1, 7, pan))])
    root = write_files(tmp_path / "data", {"classes.txt": "thing\n", "images/.keep": ""})
    for number in range(1500):  # Each camera's frames run to and fro.
        source = abs(number % 12 - 6) + 7 * (number >= 617)
        os.link(tmp_path / f"few/images/{source}.jpg", root / f"images/{number}.jpg")
    clips = clips_of(root)
    assert [len(clip) for clip in clips] == [617, 883] and len(decoded) < 220
    assert all((clip.motions == STILL).all() for clip in clips)


def test_bursts_of_stills_in_a_large_dataset_are_not_taken_for_one_video(tmp_path, monkeypatch):
    monkeypatch.setattr(probing, "MOST_MEASURED", 20)
    assert lengths(write(tmp_path, [shot for seed in range(70) for shot in film(seed, 3, 4)])) == []


@pytest.mark.parametrize(("name", "count"), [("pets09-s2l1", 400), ("kitti-track-0000", 154)])
def test_real_videos_are_one_clip_on_every_nth_frame(shared_copy, name, count):
    root = shared_copy(name)
    assert [lengths(root, step=step) for step in (3, 10)] == [[-(-count // 3)], [-(-count // 10)]]


@pytest.mark.parametrize("name", ["aquarium", "padilla-voc", "txl-pbc", "bccd-voc", "labelimg-cars"])
def test_real_stills_are_never_linked(shared_copy, name):
    assert lengths(shared_copy(name)) == []


@pytest.mark.parametrize("seed", range(20))
def test_people_get_fair_shares_in_few_stretches(seed):
    rng = np.random.default_rng(seed)
    clips = [[f"{clip}/{at}" for at in range(rng.integers(150, 400))] for clip in range(1 + seed % 3)]
    findings = {image: int(rng.poisson(seed % 4)) for clip in clips for image in clip}
    names, overlap = ["ann", "bo", "cy", "di"][: rng.integers(2, 5)], 0.1 * (seed % 2)
    shares = [set(each) for each in share_out(findings, names, overlap, clips).values()]
    assert set().union(*shares) == set(findings)
    assert sum(map(len, shares)) == len(findings) + round(overlap * len(findings))
    assert max(map(len, shares)) < 1.3 * np.mean([len(each) for each in shares])
    for share in shares:
        starts = sum(b in share and a not in share for clip in clips for a, b in pairwise(["", *clip]))
        assert starts <= len(clips) + 4 * bool(overlap)


def test_split_gives_whole_clips_or_halves_of_the_only_one(tmp_path, cli):
    for name, pictures in (("one", film(0, 12)), ("two", [*film(0, 6), *film(1, 6)])):
        root, out = write(tmp_path / name, pictures), tmp_path / f"{name}-out"
        assert cli("split", root, "--among=ann,bo", "--model=none", "--out", out)[0] == 0
        shares = [sorted(int(each.stem) for each in out.glob(f"{who}/images/*")) for who in ("ann", "bo")]
        assert sorted(shares) == [list(range(6)), list(range(6, 12))]


def test_export_holds_out_whole_clips_where_it_is_told_of_frames(tmp_path, cli):
    names = [f"images/{video}_{number}" for video in "abcde" for number in range(4)]
    root, out = write(tmp_path / "data", stills(20), names), tmp_path / "out"
    assert cli("export", root, "--format=yolo", "--frames=yes", "--out", out)[0] == 0
    held_out = [each.name[0] for each in out.glob("images/val/*")]
    assert len(held_out) == 4 and len(set(held_out)) == 1


def test_a_clip_joins_the_groups_that_learn_keeps_in_one_fold(tmp_path):
    with storeless_review(Request(write(tmp_path, [*film(0, 6, 20), *stills(2)])).dataset(), print) as review:
        images = list(review.dataset.iter_images())
        groups = with_clips_whole(np.arange(8), images, judge_sequences(review, images, SILENT))
    assert groups.tolist() == [0] * 6 + [1, 2]


def test_only_the_demos_clip_is_frames_and_its_labels_show_their_errors():
    root = demo_request().data
    assert [clip.images for clip in clips_of(root)] == [[f"images/{name}.jpg" for name in CLIP_FRAMES]]
    with open_review(root, model="none") as review:
        found = [each.kind for name in CLIP_FRAMES for each in review.findings(f"images/{name}.jpg")]
    assert found == ["gap", "jump", "flicker"]


@NEEDS_TORCH
def test_the_demos_detector_sees_the_unlabelled_car_and_the_skip():
    from hbb2obb_gui.detector import detect_hbb

    root = REPOSITORY / "resources/demo"
    for name in CLIP_FRAMES[::5]:
        found = detect_hbb(
            cv2.imread(f"{root}/images/{name}.jpg"), f"{REPOSITORY}/models/demo.pt", DEMO_IMGSZ
        )
        assert (found[:, 5] > 0.5).sum() == 7
