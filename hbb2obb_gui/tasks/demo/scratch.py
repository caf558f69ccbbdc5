"""The demo as the window opens it: in a scratch folder that goes when the program ends."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.demo.dataset import make_demo_dataset
from hbb2obb_gui.tasks.demo.tour import add_tour


def demo_request(options: Request | None = None) -> Request:
    """The command line's `options` win over the demo's own."""
    scratch = Path(tempfile.mkdtemp(prefix="hbb2obb-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    demo = make_demo_dataset(scratch / "demo")
    add_tour(demo)
    request = replace(options or Request(demo.root), data=demo.root)
    if request.predictions or "model" in request.detector:
        return request
    return replace(request, detector={"model": str(demo.weights), "imgsz": demo.imgsz} | request.detector)
