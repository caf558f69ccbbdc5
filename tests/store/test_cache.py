"""The cache's versions and stamps, and what it keeps of earlier releases."""

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Boxes, Frame
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.store.cache import CacheKind
from tests.store.releases import python_of
from tests.support import write_files

LEARN = """
import sys
from pathlib import Path
from hbb2obb_gui.boxes import Box, Boxes, Frame
from hbb2obb_gui.review.detections import remember_learned
from hbb2obb_gui.review.opening import Request, open_session

with open_session(Request(Path(sys.argv[1])), print) as session:
    found = [("images/a.png", Boxes.from_rows([[0, 20, 20, 10, 12, 0.9]]))]
    remember_learned(session.store, session.dataset, "learned-1", {0: "car"}, found)
    outline = Frame(20, 20, 10, 12, 0).outline
    session.store.cache.put_detections("obb", "hash", Boxes.of([Box(0, outline.bounds, 0.5, outline)]))
"""


@pytest.mark.parametrize("is_lasting", [False, True])
def test_an_entry_counts_only_under_its_version_and_stamp(session, is_lasting):
    cache, kind = session.store.cache, CacheKind("test", 1, is_lasting)
    cache.put(kind, "n\udcffme", b"data", b"stamp")
    assert cache.get(kind, "n\udcffme") == cache.get(kind, "n\udcffme", b"stamp") == b"data"
    assert cache.get(kind, "n\udcffme", b"other") is None
    assert cache.get(kind._replace(version=2), "n\udcffme") is None


def test_a_detection_that_is_no_number_does_not_make_its_image_missing(session):
    cache = session.store.cache
    cache.put_detections(
        "model", "image", Boxes.from_rows([[0, 5, 5, 5, 5, 0.5], [0, float("nan"), 5, 5, 5, 1]])
    )
    assert len(cache.detections("model", "image")) == 1


def test_what_version_1_1_has_learnt_or_detected_is_kept(tmp_path):
    root = write_files(tmp_path / "data", {"images/a.png": None, "labels/a.txt": "", "classes.txt": "car\n"})
    python_of("02695b6", tmp_path)("-c", LEARN, root)
    with open_review(root) as review:
        assert [(each.kind, each.confidence) for each in review.findings()] == [("extra", pytest.approx(0.9))]
    with begin_review(Request(root), print) as review:
        assert review.store.cache.detections("obb", "hash").at(0).outline == Frame(20, 20, 10, 12, 0).outline
