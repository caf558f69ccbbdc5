"""The order in which a scan takes its images."""

from types import SimpleNamespace

import pytest

from hbb2obb_gui.core.boxes import NO_BOXES
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.detector.runtimes.runtime import Runtime
from hbb2obb_gui.detector.scan import Scan


class Blind(Runtime):
    def infer(self, batch, options):
        return [NO_BOXES] * len(batch)


ENGINE = SimpleNamespace(
    is_loaded=True, detect=lambda image: NO_BOXES, detect_many=lambda jobs: Blind().detect_many(jobs, {})
)


def pixels(image):
    if image == "!":
        raise InputError("It is broken.")


def run(scan, cached, after=lambda image: None, progress=SILENT):
    order = ""
    for image, found in scan.run(ENGINE, pixels, progress, lambda image: image not in cached):
        order += image
        if found is NO_BOXES:
            cached.add(image)
        after(image)
    return order


def test_a_wanted_image_goes_first_and_none_that_was_read_ahead_is_skipped():
    scan, steps = Scan("abc!ef"), []
    scan.want("e!")
    order = run(scan, {"c"}, lambda image: image == "a" and scan.want("f"), Progress(steps.append))
    assert order == "e!afb"
    assert (steps[-1].done, steps[-1].total) == (6, 6)


def test_a_paused_scan_serves_only_what_is_wanted_and_goes_on_from_there():
    scan, cached, steps = Scan("abcd"), set(), []
    assert run(scan, cached, lambda image: scan.pause(True), Progress(steps.append)) == "a"
    assert steps[-1].done == 1
    scan.want("d")
    assert run(scan, cached) == "d"
    scan.pause(False)
    assert run(scan, cached) == "bc"
    scan.rewind()
    assert run(scan, cached - {"b"}) == "b"


def test_the_model_is_not_loaded_while_nothing_is_missing():
    engine = SimpleNamespace(is_loaded=False, load=lambda: pytest.fail("it was loaded"))
    assert list(Scan("ab").run(engine, pixels, SILENT, lambda image: False)) == []
