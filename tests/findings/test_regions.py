"""Nothing inside a region to ignore is offered as an extra."""

import numpy as np
import pytest

from hbb2obb_gui.core.boxes import Box, Boxes, Outline
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.context import Rules
from hbb2obb_gui.findings.kinds import Kind
from tests.support import image_of

REGION, RULES = [9, 100, 100, 100, 100], Rules(ignored=frozenset({9}))


def kinds(found):
    return [Kind.of(kind).key for kind in found.kind]


@pytest.mark.parametrize("as_class", [True, False])
@pytest.mark.parametrize(("x", "extras"), [(100, 0), (149, 0), (151, 1), (300, 1)])
def test_over_half_of_a_detection_must_be_inside(as_class, x, extras):
    image = image_of([REGION] * as_class, [[0, x, 100, 20, 20, 0.9], [0, 70, 70, 20, 20, 0.1]])
    found = compare([image._replace(regions=Boxes.from_rows([REGION] * (not as_class)))], RULES)
    assert (kinds(found), found.counts.tolist()) == (["extra"] * extras, [[0, 0, extras, 0]])
    assert not found.unchecked.any()


def test_regions_add_up_and_keep_to_their_own_image():
    halves, detection = [[9, 50, 100, 90, 100], [9, 150, 100, 90, 100]], [[0, 100, 100, 40, 20, 0.9]]
    found = compare([image_of(halves, detection), image_of([], detection)], RULES)
    assert found.image.tolist() == [1]


def test_a_box_inside_a_region_is_still_compared():
    found = compare([image_of([REGION, REGION, [0, 100, 100, 20, 20]], [[1, 100, 100, 20, 20, 0.9]])], RULES)
    assert kinds(found) == ["conflict"]


def test_a_region_reaches_no_further_than_its_outline():
    triangle = Box(9, np.zeros(4)).with_outline(Outline.of([0, 0, 200, 0, 0, 200], oriented=False))
    image = image_of([], [[0, 40, 40, 20, 20, 0.9], [0, 160, 160, 20, 20, 0.9]])
    assert compare([image._replace(boxes=Boxes.of([triangle]))], RULES).detection.tolist() == [1]
