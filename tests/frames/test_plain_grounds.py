"""Frames that have few details, or few changes; and stills that look as plain."""

import numpy as np
import pytest

from hbb2obb_gui.core.clips import STILL
from hbb2obb_gui.dataset.frames.names import runs_in
from tests.frames.test_sequences import SIZE, clips_of, film, lengths, stills, write

SHAPE = (*SIZE[::-1], 3)
GROUNDS = {
    "black": lambda rng: np.zeros(SHAPE),
    "gradient": lambda rng: np.linspace(30, 180, SIZE[0])[:, None] + np.zeros(SHAPE),
    "new noise": lambda rng: rng.integers(60, 120, SHAPE),
}


def picture(ground, boxes, rng):
    pixels = GROUNDS[ground](rng).astype(np.uint8)
    for left, top, width, height in boxes:
        pixels[top : top + height, left : left + width] = 250
    return pixels


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize(("count", "speed"), [(3, 5), (12, 8), (16, 0.4)])
def test_a_thing_that_moves_on_a_plain_ground_is_a_clip(tmp_path, ground, count, speed):
    rng = np.random.default_rng(0)
    frames = [picture(ground, [(20 + int(speed * at), 50, 24, 20)], rng) for at in range(count)]
    (clip,) = clips_of(write(tmp_path, frames))
    assert len(clip) == count and (clip.motions == STILL).all()


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("places", [((0, 0), (140, 80)), ((65, 35), (80, 50))], ids=["anywhere", "centred"])
def test_things_that_keep_no_course_are_stills(tmp_path, ground, places):
    rng = np.random.default_rng(1)
    boxes = [(*rng.integers(*places), *rng.integers(20, 45, 2)) for _ in range(24)]
    assert lengths(write(tmp_path, [picture(ground, [box], rng) for box in boxes])) == []


def test_a_camera_that_sees_only_the_light_change_is_a_clip(tmp_path):
    assert lengths(write(tmp_path, [np.uint8(stills(1)[0] * (0.5 + at / 16)) for at in range(8)])) == [8]


@pytest.mark.parametrize(("name", "expected"), [("clip{}", [8, 8]), ("2024-05-0{}", [16])])
def test_one_cameras_videos_are_apart_and_its_days_are_together(tmp_path, name, expected):
    names = [f"images/{name.format(1 + at // 8)}_{at % 8:03}" for at in range(16)]
    assert lengths(write(tmp_path, film(0, 16), names)) == expected


def test_a_hash_may_be_all_digits():
    (run,) = runs_in(["9b1f03ce-f3.jpg", "12345678-f2.jpg", "0c4e77a1-f1.jpg"])
    assert run.names == ["f1", "f2", "f3"]
