"""A small dataset, and an annotator's acts on it."""

import numpy as np

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.sources import make_source
from tests.support import stored_setting, write_files

A, B, NEW = "images/a.jpg", "images/b.jpg", "images/new.jpg"
FILES = {
    **dict.fromkeys([A, B, NEW]),
    "classes.yaml": "# Vehicles\n0: car  # vans too\n1: bus\n2: truck\n",
    "labels_hbb/a.txt": b"\xef\xbb\xbf0 50 50 20 20\r\n1 150 50 40 20\r\n2 250 50 40 30",
    "labels_hbb/b.txt": "2 100 100 30 30\n",
    "out/predictions/a.txt": "0 50 50 20 20 0.9\n1 150 50 40 20 0.9\n2 300 200 30 30 0.8\n",
    "out/predictions/b.txt": "2 100 100 30 30 0.9\n1 200 200 30 30 0.1\n",
    "out/predictions/new.txt": "1 80 80 30 30 0.7\n",
}


def dataset_in(folder, files=None):
    return write_files(folder / "data", FILES | (files or {}))


def opened(root, notify=lambda message: None, **request):
    """A launch, with the predictions where the dataset has them."""
    if (predictions := root / "out" / "predictions").is_dir():
        request.setdefault("predictions", predictions)
    session = begin_review(Request(root, **request), notify)
    if session.settings.predictions:
        source = make_source(session.settings, session.dataset, session.store, SILENT, interactive=False)
        source.prepare(allow_download=False)
        session.comparer.use(source)
    return session


def act(session, image, action):
    draft = Draft(session.comparer.compare(image), 0.5)
    action(draft)
    session.commit("An act", [draft.change()])


def draw(session, image, class_id=0, x=200):
    act(session, image, lambda draft: draft.draw(Box(class_id, np.array([x, 250, 20, 20.0]))))


def delete(session, image, box=0):
    act(session, image, lambda draft: draft.delete(box))


def answer_extra(session, image, verdict):
    extra = session.comparer.compare(image).comparison.kind.tolist().index(EXTRA)
    act(session, image, lambda draft: getattr(draft, verdict)(extra))


def remembered(root):
    """What the store holds that a remap or a restore must keep in step."""
    with begin_review(Request(root), lambda message: None) as session:
        journal = session.store.journal
        decisions = {image: found for image in journal.images() if (found := journal.records(image))}
        return decisions, session.settings.class_map, stored_setting("class_look").get(session.store) or {}
