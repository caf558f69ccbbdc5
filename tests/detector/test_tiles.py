import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import NO_BOXES, Box, Boxes, Frame, Outline
from hbb2obb_gui.core.geometry import area, to_centres
from hbb2obb_gui.detector import merge_detections
from hbb2obb_gui.detector.runtimes.tiles import join_tiles, suggest_tile, tile_windows
from tests.support import NEEDS_TORCH

OVERLAPS = st.sampled_from([0, 0.1, 0.2, 0.6])


@given(st.integers(1, 900), st.integers(1, 900), st.integers(32, 400), OVERLAPS)
def test_tiles_have_one_size_and_cover_the_image(width, height, tile, overlap):
    windows = tile_windows((width, height), tile, overlap)
    assert {tuple(sides) for sides in windows[:, 2:] - windows[:, :2]} == {
        (min(tile, width), min(tile, height))
    }
    assert windows[0, :2].tolist() == [0, 0] and windows[-1, 2:].tolist() == [width, height]
    for axis in (0, 1):
        assert (np.diff(np.unique(windows[:, axis])) <= np.ceil(tile * (1 - overlap))).all()


@given(st.integers(0, 1 << 30), OVERLAPS, st.sampled_from([25, 100, 500]))
def test_an_object_on_a_seam_comes_out_once_and_whole(seed, overlap, cell):
    """One object per cell of a grid, some larger than a tile. Each tile sees exactly its part of each."""
    rng = np.random.default_rng(seed)
    cells = tile_windows((1000, 500), cell, 0) + 13.0
    objects = cells + rng.uniform(0.12, 0.35, cells.shape) * cell * (1, 1, -1, -1)
    windows = tile_windows((1200, 600), 200, overlap)
    found = []
    for window in windows:
        seen = np.clip(objects - np.tile(window[:2], 2), 0, 200)
        seen = seen[area(seen) > 0]
        found.append(Boxes(np.zeros(len(seen), int), to_centres(seen), rng.uniform(0.5, 1, len(seen))))
    joined = join_tiles(found, windows).corners
    assert len(joined) == len(objects)
    assert np.abs(objects[:, None] - joined).max(axis=2).min(axis=1).max() < 1e-6


def test_the_tile_that_saw_all_of_an_object_gives_its_class_and_box():
    windows = tile_windows((180, 100), 100, 0.2)
    bonnet, lorry, faint = [0, 95, 50, 10, 20, 0.9], [2, 30, 50, 40, 22, 0.8], [0, 95, 52, 10, 22, 0.06]
    joined = join_tiles([Boxes.from_rows([bonnet, faint]), Boxes.from_rows([lorry])], windows)
    assert joined.rows(scores=True).tolist() == [[2, 110, 50, 40, 22, 0.9]]
    assert not join_tiles([NO_BOXES] * 2, windows)


def seen_by_tiles(objects, windows, oriented):
    """Each tile's exact view: its part of each polygon, or the smallest rectangle around that."""
    for window in windows:
        parts = shapely.intersection(objects, shapely.box(*window))
        parts = parts[shapely.area(parts) > 0]
        rings = shapely.get_exterior_ring(shapely.oriented_envelope(parts) if oriented else parts)
        outlines = [Outline.of(ring.coords[:-1] - window[:2], oriented=oriented) for ring in rings]
        yield Boxes.of([Box(0, each.bounds, 0.9, each) for each in outlines])


@pytest.mark.parametrize("oriented", [True, False])
@pytest.mark.parametrize("overlap", [0, 0.2, 0.6])
def test_a_long_slanting_outline_comes_out_once_and_whole(overlap, oriented):
    ship = shapely.Polygon(Frame(200, 170, 330, 30, 0.6).outline.points)
    windows = tile_windows((400, 400), 200, overlap)
    (outline,) = join_tiles(list(seen_by_tiles([ship], windows, oriented)), windows).outlines
    joined = shapely.make_valid(shapely.Polygon(outline.points))
    assert outline.oriented == oriented
    assert (joined & ship).area > 0.85 * (joined | ship).area


def test_slanting_neighbours_that_different_tiles_found_stay_apart():
    windows = tile_windows((300, 200), 200, 0.5)
    ships = [Frame(x, 100, 100, 6, np.pi / 4).outline for x in (145, 55)]
    joined = join_tiles([Boxes.of([Box(0, each.bounds, 0.9, each)]) for each in ships], windows)
    assert joined.centres.round().tolist() == [[145, 100], [155, 100]]
    assert [each.frame.angle for each in joined.outlines] == pytest.approx([np.pi / 4] * 2, abs=0.001)


def test_a_pose_on_a_seam_has_the_keypoints_that_either_tile_saw():
    left = Box(0, np.array([85, 50, 30, 20.0]), 0.9, Outline(((75, 50), (0, 0), (0, 0)), False, (2, 0, 0)))
    right = Box(0, np.array([20, 50, 40, 20.0]), 0.8, Outline(((0, 0), (35, 55), (0, 0)), False, (0, 2, 0)))
    joined = join_tiles([Boxes.of([left]), Boxes.of([right])], tile_windows((180, 100), 100, 0.2))
    assert joined.corners.tolist() == [[70, 40, 120, 60]]
    assert joined.at(0).outline == Outline(((75, 50), (115, 55), (0, 0)), False, (2, 2, 0))


@NEEDS_TORCH
def test_tiles_find_vehicles_that_are_too_small_in_the_whole_frame(make_engine, scenes):
    truth = scenes[0].boxes
    whole, tiled = (
        merge_detections(
            truth,
            make_engine(imgsz=192, conf=0.4, runtime="torch", tile=tile)
            .detect(scenes[0].image)
            .rows(scores=True),
        )
        for tile in (None, 256)
    )
    assert len(whole.matched) < 0.3 * len(truth)
    assert len(tiled.matched) >= 0.95 * len(truth)
    assert len(tiled.extra) <= 0.05 * len(truth)


@pytest.mark.parametrize(
    ("side", "image_size", "expected"),
    [(40, (3840, 2160), 1280), (48, (3840, 2160), None), (9, (3840, 2160), 640), (4, (640, 480), None)],
)
def test_tiles_are_suggested_for_boxes_under_8_px_at_the_models_size(side, image_size, expected):
    sizes = np.array([[side, side]] * 5 + [[900, 900]], dtype=float)
    assert suggest_tile(sizes, image_size, 640) == expected
    assert suggest_tile(sizes[:0], image_size, 640) is None
