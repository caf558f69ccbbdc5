"""Any order of deciding, editing, undoing, saving, quitting and crashing, against lists of boxes."""

import codecs
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from hbb2obb_gui.core.boxes import same_place
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.recovery import recover
from tests.review.other_formats import FORMATS, make_in_format
from tests.review.reviewing import SIZE, A, B, act, label_file, launch, make_dataset

BOXES = ((0, 20, 30, 20, 30), (1, 60, 30, 20, 30), (1, 60, 30, 20, 30))
PROPOSALS = ((2, 100, 150, 20, 30), (0, 200, 150, 20, 30), (1, 300, 150, 20, 30))


def pixels(row, between=" "):
    return between.join(map(str, row))


def normalised(row):
    return " ".join([str(row[0]), *(f"{value:.6f}" for value in np.divide(row[1:], SIZE * 2))])


FORMS = [
    "".join(f"{pixels(row)}\n" for row in BOXES).encode(),
    "\r\n".join(map(normalised, BOXES)).encode(),
    codecs.BOM_UTF8 + "".join(f"# note\n{pixels(row, ', ')}, 0.50\n\n" for row in BOXES).encode(),
    "\r\n".join(pixels(row, "\t") for row in BOXES).encode("utf-16"),
    ("0 1 2 3\r" + "\n\n".join(map(pixels, BOXES))).encode(),
]
images, classes, picks = st.sampled_from([A, A, B]), st.integers(0, 2), st.integers(0, 9)


class Labels(NamedTuple):
    boxes: tuple
    exists: bool
    answered: frozenset = frozenset()


class Review(RuleBasedStateMachine):
    session = None

    forms, in_order = FORMS, tuple

    @initialize(pick=picks, normalize=st.booleans(), write_scores=st.booleans())
    def start(self, pick, normalize, write_scores):
        self.folder, form = Path(tempfile.mkdtemp()), self.forms[pick % len(self.forms)]
        predictions = "".join(f"{pixels(row)} 0.9\n" for row in PROPOSALS)
        if form in FORMATS:
            self.root = make_in_format(self.folder / "0", form, BOXES, predictions)
        else:
            self.root = make_dataset(self.folder / "0", form, predictions)
        self.options = {"normalize": normalize, "write_scores": write_scores}
        self.review = launch(self.root, **self.options)
        self.form = label_file(self.review).read_bytes()
        self.now = self.saved = {A: Labels(BOXES, True), B: Labels((), False)}
        self.past, self.future, self.places = [], [], iter(range(10, 390, 5))

    def teardown(self):
        if self.review:
            self.review.close()
            shutil.rmtree(self.folder)

    def step(self, image, **changes):
        self.past, self.future = [*self.past, self.now], []
        self.now = self.now | {image: self.now[image]._replace(**changes)}

    @rule(image=images, proposal=st.sampled_from(PROPOSALS), accept=st.booleans())
    def decide(self, image, proposal, accept):
        labels = self.now[image]
        if proposal in labels.answered:
            return
        found = self.review.comparer.compare(image).comparison
        (finding,) = np.flatnonzero((found.kind == EXTRA) & same_place(found.subjects.bounds, proposal[1:]))
        act(self.review, image, "accept" if accept else "reject", finding)
        answered = labels.answered | {proposal}
        exists = labels.exists or accept or len(answered) == len(PROPOSALS)
        self.step(image, boxes=labels.boxes + (proposal,) * accept, exists=exists, answered=answered)

    @rule(image=images, class_id=classes)
    def draw(self, image, class_id):
        row = (class_id, next(self.places), 240, 4, 30)
        act(self.review, image, "draw", row)
        self.step(image, boxes=(*self.now[image].boxes, row), exists=True)

    @rule(image=images, pick=picks, verb=st.sampled_from(["delete", "delete", "reclass", "move"]))
    def edit(self, image, pick, verb):
        boxes = list(self.now[image].boxes)
        if not boxes:
            return
        place = pick % len(boxes)
        shown = rounded(self.review.documents.get(image).boxes.rows())
        box = place if shown == tuple(boxes) else shown.index(boxes[place])
        old = boxes.pop(place)
        if verb == "reclass":
            boxes.insert(place, ((old[0] + 1) % 3, *old[1:]))
            act(self.review, image, verb, box, boxes[place][0])
        elif verb == "move" and old[2] != PROPOSALS[0][2]:
            boxes.insert(place, (old[0], next(self.places), 270, 4, 30))
            act(self.review, image, verb, box, boxes[place][1:])
        else:
            act(self.review, image, "delete", box)
        self.step(image, boxes=tuple(boxes))

    @precondition(lambda self: self.past)
    @rule(times=st.integers(1, 4))
    def undo(self, times):
        for _ in self.past[:times]:
            assert self.review.undo()
            self.future.append(self.now)
            self.now = self.past.pop()

    @precondition(lambda self: self.future)
    @rule()
    def redo(self):
        assert self.review.redo()
        self.past.append(self.now)
        self.now = self.future.pop()

    @rule()
    def save(self):
        self.review.save()
        self.saved = self.now
        assert not self.review.documents.dirty

    @rule(crash=st.booleans())
    def reopen(self, crash):
        """A copy of the open files is what a crash leaves. It also moves the dataset."""
        moved = self.folder / str(int(self.root.name) + 1)
        if crash:
            shutil.copytree(self.root, moved)
        self.review.close()
        self.root = moved if crash else self.root
        self.review = launch(self.root, **self.options)
        recovered = recover(self.review)
        assert {image for image in self.now if self.now[image][:2] != self.saved[image][:2]} <= set(recovered)
        if not recovered:
            self.past, self.future = [], []

    @invariant()
    def agrees_with_the_model(self):
        for image, labels in self.now.items():
            review = self.review.comparer.compare(image)
            assert self.in_order(rounded(review.document.boxes.rows())) == self.in_order(labels.boxes)
            extras = review.subjects.rows()[(review.comparison.kind == EXTRA) & review.undecided]
            assert set(rounded(extras)) == set(PROPOSALS) - labels.answered
            on_disk = rounded(self.review.dataset.read_labels(image).boxes(SIZE).rows())
            assert self.in_order(on_disk) == self.in_order(self.saved[image].boxes)
            assert (self.review.dataset.label_content(image)[1] is not None) == self.saved[image].exists
        kept = label_file(self.review).read_bytes()
        assert all(
            kept.count(other) == self.form.count(other) for other in (b"# note\n", b"6 7 8", b"keep me")
        )


def rounded(rows):
    return tuple(map(tuple, rows.round().astype(int).tolist()))


class Voc(Review):
    forms = ("voc",)


class Labelme(Review):
    forms = ("labelme",)


class Coco(Review):
    """An annotation that an undo brings back after a relaunch goes to the end of the file."""

    forms, in_order = ("coco",), staticmethod(sorted)


TestReview, TestVoc, TestLabelme, TestCoco = (each.TestCase for each in (Review, Voc, Labelme, Coco))
TestVoc.settings = TestLabelme.settings = TestCoco.settings = settings(
    max_examples=12, stateful_step_count=30
)
TestReview.settings = settings(max_examples=30, stateful_step_count=30)
