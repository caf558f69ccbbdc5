"""Say which of the dataset's classes each of the detector's is."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QDialog, QWidget

from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.findings.class_match import match_by_name, match_classes
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.ui.dialogs.class_tables import MappingTable, class_title
from hbb2obb_gui.ui.jobs import Worker
from hbb2obb_gui.ui.widgets import button, column, plain_label, row
from hbb2obb_gui.words import counted

UNNAMED_TARGETS = 100  # The ids on offer in a dataset with no names.
_WHY = (
    "None of the detector's class names is among the dataset's, so its ids are only a guess. "
    "Check each row, or keep the same ids."
)


class ClassMapEditor(QDialog):
    def __init__(self, parent: QWidget | None, session: Session, images: Sequence[str]) -> None:
        super().__init__(parent)
        source = session.source
        self._session, self._images, self._names = session, len(images), session.dataset.names.by_id
        self._kept = source.kept_classes if source else None
        self._theirs = {k: v for k, v in (source.names if source else {}).items() if self._is_kept(k)}
        self._unasked = match_classes(self._theirs, self._names, None, self._kept)
        self._counts, self._detected, self.counting = Counter[int](), 0, True
        in_force = session.classes.mapping
        self._target_of: Callable[[int], int | None] = _same if in_force is None else in_force.get

        self.setWindowTitle("Class map")
        headings = ("Detector's class", "Detections", "Dataset's class", "")
        self.table = MappingTable("Class map", headings, "Drop")
        self.intro = plain_label(
            _WHY if session.classes.unrelated else "Choose the dataset's class for each of the detector's.",
            wrap=True,
        )
        self.totals = plain_label(role="muted", wrap=True)
        self.by_name = button("By name", lambda: self._fill(match_by_name(self._theirs, self._names).get))
        self.by_name.setEnabled(bool(match_by_name(self._theirs, self._names)))
        self.same_ids = button("Same ids", lambda: self._fill(_same))
        self.use = button("Use this map", self.accept)
        self.use.setDefault(True)
        buttons = row(self.by_name, self.same_ids, None, self.use, button("Cancel", self.reject))
        self.setLayout(column(self.intro, self.table, self.totals, buttons, margin=14, spacing=8))
        self.resize(680, 500)

        targets = [*(self._names or range(UNNAMED_TARGETS)), *(session.settings.class_map or {}).values()]
        self.table.offer({each: class_title(each, self._names) for each in targets if each >= 0})
        self._add_rows([*self._theirs, *(in_force or ())])
        self.table.edited.connect(self._show)
        self._show()
        self._counter = _Counter(self, session, images)
        self._counter.counted.connect(self._take_counts)
        self.finished.connect(self._counter.stop)
        self._counter.start()

    def accept(self) -> None:
        mapping, unasked = self.table.mapping(), self._unasked
        usual = {each: each for each in self.table.classes} if unasked.mapping is None else unasked.mapping
        # With unrelated names even the same ids are an answer, which must be kept so as not to ask again.
        self._session.set_class_map(None if mapping == usual and not unasked.unrelated else mapping)
        super().accept()

    def _is_kept(self, class_id: int) -> bool:
        return class_id >= 0 and (self._kept is None or class_id in self._kept)

    def _add_rows(self, classes: Sequence[int]) -> None:
        new = self.table.lacking(filter(self._is_kept, classes))
        if self._unasked.by_id and not self._unasked.unrelated:  # Such ids pass as they are, named or not.
            self.table.offer({each: class_title(each, self._names) for each in new})
        for class_id in new:
            self.table.add_source(class_id, class_title(class_id, self._theirs), self._target_of(class_id))

    def _fill(self, target_of: Callable[[int], int | None]) -> None:
        self._target_of = target_of
        self.table.fill({each: to for each in self.table.classes if (to := target_of(each)) is not None})

    def _take_counts(self, counts: Mapping[int, int], detected: int, ended: bool) -> None:
        self._counts, self._detected, self.counting = Counter(counts), detected, not ended
        self._add_rows(list(counts))
        self._show()

    def _show(self) -> None:
        table, mapping, counts = self.table, self.table.mapping(), self._counts
        for position, class_id in enumerate(table.classes):
            number, kept = counts[class_id], class_id in mapping
            table.show_text(position, table.COUNT, f"{number:,}", muted=not number)
            outcome = f"{'keeps' if kept else 'drops'} {number:,}"
            table.show_text(position, table.OUTCOME, outcome, muted=not number)
        keeps = sum(counts[each] for each in mapping)
        drops = sum(counts[each] for each in table.classes) - keeps
        self.totals.setText(
            f"Keeps {counted(keeps, 'detection')} and drops {drops:,}, at a confidence of "
            f"{self._session.settings.conf:g} or more, in {self._detected:,} of "
            f"{counted(self._images, 'image')}{' so far' if self.counting else ''}."
            + ("" if mapping or not table.classes else " Keep at least one class.")
        )
        # Only the count shows which classes nameless predictions have.
        self.use.setEnabled(bool(mapping) and bool(self._theirs or not self.counting))


class _Counter(Worker):
    counted = Signal(object, int, bool)  # By class, the images that have detections, and whether that's all.

    def __init__(self, parent: QObject, session: Session, images: Sequence[str]) -> None:
        super().__init__(parent)
        self._source, self._conf, self._images = session.source, session.settings.conf, list(images)

    def work(self) -> None:
        counts, detected, reported = Counter[int](), 0, time.monotonic()
        for image in self._images:
            self.check()
            with contextlib.suppress(ReviewError):  # The window reports an image that can't be read.
                found = self._source.lookup(image, quick=True) if self._source else None
                if found and (boxes := found.boxes) is not None:
                    counts.update(boxes.classes[boxes.scores >= self._conf].tolist())
                    counts.update(dict.fromkeys(boxes.classes.tolist(), 0))
                    detected += 1
            if time.monotonic() - reported > 0.25:
                reported = time.monotonic()
                self.post(self.counted.emit, counts.copy(), detected, False)
        self.post(self.counted.emit, counts, detected, True)


def _same(class_id: int) -> int:
    return class_id
