"""A small dataset whose findings are known, and ways to act on it."""

import numpy as np

from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.opening import Request, begin_review, prepare_source
from tests.support import write_files

FILES = {
    "data/classes.txt": "Car\nBus\nTruck\n",
    "data/images/a.png": None,
    "data/images/b.png": None,
    "data/images/night/c.png": None,
    # Matched, a conflict, missed and misplaced; with an extra and a second detection.
    "data/labels_hbb/a.txt": "0 50 50 40 20\n0 150 50 40 20\n1 250 50 40 20\n2 50 200 40 40\n",
    "guesses/a.txt": (
        "0 50 50 40 20 0.92\n1 150 50 40 20 0.81\n2 66 200 40 40 0.71\n"
        "0 300.5 220 31 41.5 0.91\n0 52 50 40 20 0.31\n"
    ),
    "data/labels_hbb/b.txt": "0 100 100 60 60\n0 100 101 60 60\n",  # Duplicates.
    "guesses/b.txt": "0 100 100 60 60 0.62\n",
    "guesses/night/c.txt": "1 200 150 80 40 0.52\n",
}


def make_street(folder, more=None):
    return write_files(folder, FILES | (more or {})) / "data"


def open_street(data):
    session = begin_review(Request(data, predictions=data.parent / "guesses"), print)
    prepare_source(session, SILENT)
    return session


def decide(session, image, kind, act, *arguments):
    review = session.comparer.compare(image)
    draft = Draft(review, session.comparer.rules.match_iou)
    getattr(draft, act)(int(np.flatnonzero(review.comparison.kind == kind)[0]), *arguments)
    session.commit(f"{act} {kind.key}", [draft.change()])


def edit(session, image, act, *arguments, continues=False):
    draft = Draft(session.comparer.compare(image), session.comparer.rules.match_iou)
    getattr(draft, act)(*arguments)
    session.commit(act, [draft.change()], continues=continues)
