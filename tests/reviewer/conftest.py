import numpy as np
import pytest

from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.review.index.build import index_all, list_images
from hbb2obb_gui.review.index.index import FindingIndex, Listed
from hbb2obb_gui.review.index.indexer import Indexer
from hbb2obb_gui.review.opening import Request, open_session, prepare_source
from hbb2obb_gui.review.reviewer.position import Inputs
from hbb2obb_gui.review.reviewer.reviewer import Reviewer


class Driver:
    """A reviewer with a full index, a clock that the test sets, and no window."""

    def __init__(self, data):
        self.session = open_session(Request(data, predictions=data / "predictions"), lambda text: None)
        prepare_source(self.session, SILENT)
        self.index, self.now, self.said, self.mid_edit = FindingIndex(), 0.0, "", False
        self.index.take(Listed(list_images(self.session, SILENT), True, []))
        inputs = Inputs(clock=lambda: self.now, is_mid_edit=lambda: self.mid_edit)
        self.reviewer = Reviewer(self.session, self.index, self.index.images[0], inputs)
        self.reviewer.set_order(np.arange(len(self.index.images)))
        self.fill_index()

    def fill_index(self):
        with Indexer(self.session) as indexer:
            for news in index_all(self.session, indexer, self.index.images):
                self.do(("take", news))

    def do(self, *calls):
        """Each is a method's name, or a tuple of it and its arguments. A second passes before each."""
        for call in calls:
            name, *arguments = (call,) if isinstance(call, str) else call
            self.now += 1
            self.said = " ".join(getattr(self.reviewer, name)(*arguments).messages)
            while self.reviewer.has_work:
                self.reviewer.work()

    @property
    def cursor(self):
        return self.reviewer.cursor

    @property
    def name(self):
        return self.reviewer.image.removeprefix("images/")

    @property
    def kind(self):
        return self.cursor.target and self.cursor.target.kind

    @property
    def lines(self):
        return list(self.reviewer.review.document.labels.lines)


@pytest.fixture
def start(data):
    drivers = []
    yield lambda: drivers.append(Driver(data)) or drivers[-1]
    for driver in drivers:
        driver.session.close()


@pytest.fixture
def me(start):
    return start()
