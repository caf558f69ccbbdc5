from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.kinds import Kind
from hbb2obb_gui.review.cursor import meanwhile, proposals
from hbb2obb_gui.review.cursor.clipboard import Clipboard
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.editor import Editor
from hbb2obb_gui.review.cursor.events import Inputs, StaleView
from hbb2obb_gui.review.index.build import list_images
from hbb2obb_gui.review.index.index import Listed
from hbb2obb_gui.review.index.indexer import Indexer
from hbb2obb_gui.review.opening import Request, begin_review, prepare_source


class Driver:
    """A cursor with a full index, a clock that the test sets, and no window."""

    def __init__(self, data):
        self.review = begin_review(Request(data, predictions=data / "predictions"), lambda text: None)
        prepare_source(self.review, SILENT)
        self.index, self.now, self.said, self.mid_edit = self.review.index, 0.0, "", False
        self.review.upkeep.take(Listed(list_images(self.review, SILENT), True, []))
        inputs = Inputs(clock=lambda: self.now, is_mid_edit=lambda: self.mid_edit)
        self.cursor = Cursor(self.review, self.index.images[0], inputs)
        self.editor = Editor(self.cursor)
        self.clipboard = Clipboard(self.editor)
        self.cursor.order.set(np.arange(len(self.index.images)))
        self.fill_index()

    def fill_index(self):
        for news in Indexer(self.review).index_all(self.index.images):
            self.do(("take", news))

    def do(self, *calls):
        """Each is a key's name, or a tuple of it and its arguments. A second passes before each."""
        for call in calls:
            name, *arguments = (call,) if isinstance(call, str) else call
            self.now += 1
            self.cursor.take_outcome()
            with suppress(StaleView):
                self._key(name)(*arguments)
            self.events, messages = self.cursor.take_outcome()
            self.said = " ".join(messages)
            while self.review.upkeep.has_work:
                meanwhile.work(self.cursor)

    def set_thresholds(self, conf, merge_iou):
        self.review.comparer.set_thresholds(conf, merge_iou)
        self.cursor.rules_changed()

    def _key(self, name):
        for owner in (self, self.editor, self.clipboard, self.cursor):
            if hasattr(owner, name):
                return getattr(owner, name)
        return partial(getattr(proposals, name, None) or getattr(meanwhile, name), self.cursor)

    @property
    def view(self):
        return self.cursor.view

    @property
    def name(self):
        return self.cursor.image.removeprefix("images/")

    @property
    def kind(self):
        return self.view.target and Kind.named(self.view.target.kind)

    @property
    def lines(self):
        return list(self.cursor.compared.document.labels.lines)


@pytest.fixture
def start(data):
    drivers = []
    yield lambda: drivers.append(Driver(data)) or drivers[-1]
    for driver in drivers:
        driver.review.close()


@pytest.fixture
def me(start):
    return start()
