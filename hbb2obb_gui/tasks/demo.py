"""The demo: a scratch copy of the scenes in `resources/demo`, and the tip that each image has."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, rounded
from hbb2obb_gui.core.paths import bundled
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.records import dispute_record
from hbb2obb_gui.store.changes import Change

DEMO_IMGSZ = 960
ORIENTED_LABELS = "labels_oriented"
CLIP_FRAMES = [f"junction_video_{number:02}" for number in range(1, 17)]
_CAR, _TRUCK = 0, 2
_DISPUTED_IMAGE, _DISPUTED_CAR = "images/junction_04.jpg", (185.8, 477.2, 29.2, 55.9)


class Tip(NamedTuple):
    text: str  # A command's name in braces stands for its key.
    commands: tuple[str, ...] = ()  # They get buttons.


TIPS = {
    "junction_01": Tip(
        "These scenes and their errors are generated. Decide each finding with {accept} or {reject}, or with "
        "the buttons below. Each image has another tip.",
    ),
    "junction_02": Tip(
        "One green box here is far too large. Click it to see its detection; {take_detection} takes that. "
        "A right click offers more."
    ),
    "junction_03": Tip(
        "{draw} draws a box, by a drag or two clicks. {copy} and {paste} copy boxes, also to another image."
    ),
    "junction_03_dusk": Tip(
        "The same view a little later, with no labels, and too dark for the detector. {previous_boxes} "
        "offers the previous image's boxes. {brighter} and {darker} change the brightness.",
        ("previous_boxes",),
    ),
    "junction_04": Tip(
        "Two generated opinions differ on one car, as after a team's work. A digit picks a version."
    ),
    "junction_05": Tip(
        "In a large dataset, go to the likeliest errors first, or decide many crops at once.",
        ("likely", "gallery"),
    ),
    "junction_06": Tip("A click on a bar of the statistics shows the boxes behind it.", ("statistics",)),
    "junction_07": Tip(
        f"A dataset can have several sets of labels. Choose {ORIENTED_LABELS}, which has oriented boxes.",
        ("label_folder",),
    ),
    "junction_08": Tip(
        "When you are done, an audit estimates the errors that are left, and a report shows the work. "
        "The demo's folder goes when you quit, so save the report elsewhere.",
        ("audit", "report"),
    ),
} | dict.fromkeys(
    CLIP_FRAMES,
    Tip(
        "In a video, each object is one question: {accept} adds the car that has no box to every frame, and "
        "{reject} dismisses the yellow skip for good. There is also a gap, a jump and a wrong class."
    ),
)
ON_OTHER_LABELS = Tip(
    "Select an oriented box, and {rotate_right} rotates it. The other tips are on the upright labels_hbb.",
    ("label_folder",),
)


def demo_request(options: Request | None = None) -> Request:
    """The copy is deleted when the program ends. The command line's `options` win over the demo's own."""
    scratch = Path(tempfile.mkdtemp(prefix="hbb2obb-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    shipped, root = bundled("resources/demo"), scratch / "demo"
    # File by file, since shutil.copytree would copy the permissions of a read-only installation.
    for file in (shipped / "classes.yaml", *shipped.glob("[!.]*/junction_*")):
        copy = root / file.relative_to(shipped)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    _add_dispute(root)
    request = replace(options or Request(root), data=root)
    if request.predictions or "model" in request.detector:
        return request
    detector = {"model": str(bundled("models/demo.pt")), "imgsz": DEMO_IMGSZ}
    return replace(request, detector=detector | request.detector)


def _add_dispute(root: Path) -> None:
    bounds = np.array(_DISPUTED_CAR)
    versions = Version(("script A",), LabelObject.of_box(Box(_TRUCK, bounds))), Version(("script B",), None)
    with begin_review(Request(root), lambda notice: None) as review:
        review.store.journal.author = "script A"
        dispute = dispute_record(Dispute(rounded(bounds), _CAR, versions, "demo"))
        review.commit("Generated a dispute", [Change(_DISPUTED_IMAGE, added=(dispute,))])
