"""Small datasets, and a review of them with no window. Images are 400 × 300."""

import contextlib
import os
import subprocess
import sys
import textwrap

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.kinds import Kind
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.sources import make_source
from tests.support import REPOSITORY, write_files

A, B = "images/a.png", "images/b.png"
SIZE = (400, 300)
# By line: matched, conflict, missed, misplaced, and a duplicate pair.
LABELS = "0 50 50 40 20\n0 150 50 40 20\n0 250 50 40 20\n0 50 150 40 20\n0 150 150 40 20\n0 151 150 40 20\n"
PREDICTIONS = (
    "0 50 50 40 20 0.9\n1 150 50 40 20 0.8\n0 68 150 40 20 0.7\n0 150 150 40 20 0.85\n"
    "1 300 250 30 30 0.6\n0 200 250 30 30 0.95\n"
)
BEST_EXTRA = "0 200 250 30 30\n"


def make_dataset(root, labels=LABELS, predictions=PREDICTIONS, folder="labels_hbb", **more):
    """Image A has the labels. B has the same predictions, and no label file."""
    files = {A: None, B: None, f"{folder}/a.txt": labels, "classes.txt": "Car\nBus\nVan\n"}
    return write_files(root, files | {"found/a.txt": predictions, "found/b.txt": predictions} | more)


def launch(root, notices=None, **options):
    """A session with its source prepared: the dataset's `found` folder, unless the options say otherwise."""
    if "detector" not in options:
        options.setdefault("predictions", root / "found")
    session = begin_review(Request(root, **options), ([] if notices is None else notices).append)
    source = make_source(session.settings, session.dataset, session.store, SILENT, interactive=False)
    source.prepare(False)
    session.comparer.use(source)
    return session


def act(session, image, verb, *arguments, **options):
    """One act of a Draft, committed. A Kind stands for the first undecided finding of that kind."""
    review = session.comparer.compare(image)
    arguments = [first(review, each) if isinstance(each, Kind) else each for each in arguments]
    draft = Draft(review, session.settings.merge_iou)
    getattr(draft, verb)(*map(_as_box, arguments), **options)
    return session.commit(verb, [draft.change()])


def _as_box(value):
    """Five numbers are a box, and four its bounds."""
    if not isinstance(value, tuple):
        return value
    return Boxes.from_rows([value]).at(0) if len(value) == 5 else np.array(value, float)


def first(review, kind):
    found = review.comparison
    return int(np.flatnonzero((found.kind == kind) & review.undecided & ~found.weak)[0])


def waiting(session, image=A):
    """The kinds of the undecided findings, in their order."""
    review = session.comparer.compare(image)
    return [Kind.of(kind).key for kind in review.comparison.kind[review.undecided & ~review.comparison.weak]]


def label_file(session, image=A):
    return session.dataset.label_path(image)


def saved_text(session, image=A):
    session.save()
    return label_file(session, image).read_bytes().decode()


def start_child(code, *arguments, wrapper=()):
    """A real process that has this module's names, and `root` for its first argument."""
    prelude = "from tests.review.reviewing import *\nfrom pathlib import Path\nroot = Path(sys.argv[1])\n"
    prelude += "from hbb2obb_gui.findings.kinds import EXTRA\n"
    command = [*wrapper, sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=REPOSITORY, text=True, **pipes)


def finish(child):
    out, errors = child.communicate(timeout=200)
    assert child.returncode == 0, errors
    return out


def race(children):
    """Each prints a line when it is ready, and then waits for one. They are let go together."""
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    for child in children:
        finish(child)


@contextlib.contextmanager
def ordinary_rights():
    """Root ignores permissions. On Linux, a thread can put that power down and take it up again."""
    import ctypes

    import pytest

    if not hasattr(os, "geteuid") or (os.geteuid() == 0 and sys.platform != "linux"):
        pytest.skip("needs POSIX permissions that bind this user")
    if os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, sets[0] = sets[0], sets[0] & ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
