import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.geometry import to_corners
from hbb2obb_gui.findings.crops import BEYOND_THE_IMAGE, Window, cut, window_around

places, lengths = st.floats(-1e3, 1e3) | st.floats(-1e9, 1e9), st.floats(0, 300) | st.floats(0, 1e9)
sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


@given(st.lists(st.tuples(places, places, lengths, lengths), min_size=1, max_size=2), sizes)
def test_any_box_lies_in_its_crop(boxes, size):
    window = window_around([*boxes, [np.nan] * 4], size)
    for box in boxes:
        corners = window.place(to_corners(box).reshape(2, 2), window.side)
        assert corners.min() >= -1 and corners.max() <= window.side + 1
    assert cut(np.zeros((size[1], size[0], 3), np.uint8), window, 32).shape == (32, 32, 3)


def test_a_window_is_centred_unless_that_leaves_the_image():
    assert window_around([(200, 150, 50, 20)], (400, 300)) == Window(160, 110, 80)
    assert window_around([(25, 290, 50, 20)], (400, 300)) == Window(0, 220, 80)
    assert window_around([(200, 150, 400, 300)], (400, 300)) == Window(0, -50, 400)


def test_the_outline_falls_on_the_object():
    pixels = np.zeros((100, 400, 3), np.uint8)
    pixels[20:60, 300:380] = 255
    box = (340, 40, 80, 40)
    window = window_around([box], (400, 100))
    crop = cut(pixels, window, 64)
    rows, columns = np.nonzero(crop[..., 0] > 127)
    corners = window.place([(300, 20), (380, 60)], 64).tolist()
    assert corners == [[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]]
    assert (crop[0] == BEYOND_THE_IMAGE).all()
