"""Say which of the detector's classes stand for each of the dataset's."""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QTableWidgetItem, QWidget

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.findings.class_match import match_by_name, match_classes
from hbb2obb_gui.findings.class_suggestions import (
    ClassOverlaps,
    ClassSuggestion,
    spelt_alike,
    suggest_classes,
)
from hbb2obb_gui.review.document import too_many_to_compare
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.dialogs.class_tables import ClassSearch, ClassTable, class_title
from hbb2obb_gui.ui.jobs import QtJob, newest_message
from hbb2obb_gui.ui.widgets import button, column, named, plain_label, plain_tooltip, row

UNNAMED_TARGETS = 100  # The ids on offer in a dataset with no names.
IMAGES_FOR_SUGGESTIONS = 2_000
CLASS_NAME, SOURCES, SUGGESTION, TAKE = range(4)  # The columns for the dataset's classes.
DETECTIONS = 1  # The column after CLASS_NAME for the detector's.
_HOW = "Select a class of the dataset, and tick the detector's classes that stand for it."
_WHY = "None of the detector's class names is among the dataset's, so its ids are only a guess."


class _Counts(NamedTuple):
    detections: Counter[int]  # By the detector's class. One with only faint detections has 0.
    labelled: Sequence[int] = ()  # The dataset's classes that were seen to have boxes.
    suggestions: Sequence[ClassSuggestion] = ()
    images: int = 0  # Those that have detections.
    is_complete: bool = False  # Every image has been looked up.


class ClassMapEditor(Dialog):
    def __init__(self, parent: QWidget | None, review: Review, images: Sequence[str]) -> None:
        super().__init__(parent, "Class map", "Use this map", "class_map")
        source, in_force = review.comparer.source, review.comparer.classes
        self._review, self._images, self._ours = review, len(images), review.dataset.names.by_id
        self._kept = source.kept_classes if source else None
        self._theirs = {k: v for k, v in (source.names if source else {}).items() if self._is_kept(k)}
        # What holds where the user has given no map.
        self._usual = match_classes(
            self._theirs, self._ours, source.class_map if source else None, self._kept
        )
        self._counts = _Counts(Counter())
        # Guessed ids would pass for choices, and would stay beside the suggestions that are taken.
        start = {} if in_force.unrelated else in_force.mapping or {}
        self.mapping = {each: to for each, to in start.items() if self._is_kept(each) and to >= 0}
        self._new_ids_pass = in_force.mapping is None  # Nameless predictions show their ids bit by bit.

        met = set(self.mapping.values())
        self.targets = ClassTable(
            "The dataset's classes",
            ("Dataset's class", "Detected as", "Suggestion", ""),
            wide=(SUGGESTION,),
            numeric=(),
            order=lambda each: (bool(self._ours) and each in met, each),
        )
        self.sources = ClassTable(
            "The detector's classes",
            ("Detector's class", "Detections"),
            wide=(CLASS_NAME,),
            numeric=(DETECTIONS,),
        )
        self.find_target = ClassSearch("Find a class of the dataset", self.targets, (CLASS_NAME, SOURCES))
        self.find_source = ClassSearch("Find a class of the detector", self.sources, (CLASS_NAME,))
        self.only_suggested = named(QCheckBox(), "Only the classes with a suggestion")
        self.only_suggested.toggled.connect(self._filter_targets)
        self.intro = plain_label(f"{_WHY} {_HOW}" if in_force.unrelated else _HOW, wrap=True)
        self.totals = plain_label(role="muted", wrap=True)
        self.take_all = button("Take all suggestions", lambda: self._take(self.suggestions))
        self._lay_out()

        self._add_targets([*(self._ours or range(UNNAMED_TARGETS)), *met])
        self._add_sources([*self._theirs, *self.mapping])
        self.targets.setCurrentCell(0, CLASS_NAME)
        self.targets.currentCellChanged.connect(self._show_selected)
        self.sources.itemChanged.connect(self._tick)
        self._show()
        counter = QtJob(self)
        counter.heard.connect(self._take_counts)
        self.finished.connect(counter.stop)
        counter.start(partial(_count_detections, review, images, self._theirs))

    @property
    def counting(self) -> bool:
        return not self._counts.is_complete

    @property
    def suggestions(self) -> list[ClassSuggestion]:
        """Not those that would take a detector's class away from where its name or the user has put it."""
        return [
            each
            for each in self._counts.suggestions
            if self._is_kept(each.source)
            and (
                each.source not in self.mapping
                or (self._passes_by_id(each.source) and each.source != each.target)
            )
        ]

    def submit(self) -> None:
        usual = self._usual.mapping or {each: each for each in self.sources.classes}
        # With unrelated names even the same ids are an answer, which must be kept so as not to ask again.
        is_usual = self.mapping == usual and not self._usual.unrelated
        self._review.comparer.set_class_map(None if is_usual else dict(sorted(self.mapping.items())))
        self.choose()

    def _lay_out(self) -> None:
        by_name = button("By name", lambda: self._fill(match_by_name(self._theirs, self._ours)))
        by_name.setEnabled(bool(match_by_name(self._theirs, self._ours)))
        same_ids = button("Same ids", self._fill_with_same_ids)
        self.targets.setWordWrap(True)
        self.targets.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 6)
        for index, width in ((CLASS_NAME, 130), (SOURCES, 130), (TAKE, 64)):
            self.targets.setColumnWidth(index, width)
        tables = row(
            column(row(self.find_target, self.only_suggested), self.targets),
            column(self.find_source, self.sources),
            spacing=10,
        )
        tables.setStretch(0, 7)
        tables.setStretch(1, 3)
        self.lay_out(self.intro, tables, self.totals, buttons=[self.take_all, by_name, same_ids])
        self.resize(940, 480)

    def _is_kept(self, class_id: int) -> bool:
        return class_id >= 0 and (self._kept is None or class_id in self._kept)

    def _passes_by_id(self, source: int) -> bool:
        return self._usual.by_id and self.mapping.get(source) == source

    def _add_targets(self, classes: Iterable[int]) -> None:
        for each in self.targets.lacking(classes):
            self.targets.show_text(self.targets.add_class(each), CLASS_NAME, class_title(each, self._ours))

    def _add_sources(self, classes: Iterable[int]) -> None:
        new = self.sources.lacking(filter(self._is_kept, classes))
        if self._usual.by_id and not self._usual.unrelated:  # Such ids pass as they are, named or not.
            self._add_targets(new)
        for each in new:
            with QSignalBlocker(self.sources):
                item = self.sources.cell(self.sources.add_class(each), CLASS_NAME)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsUserCheckable)
            if self._new_ids_pass and each in self.targets.classes:
                self.mapping[each] = each

    def _take_counts(self, counts: _Counts) -> None:
        self._counts = counts
        self._add_targets(counts.labelled)
        self._add_sources(counts.detections)
        self._show()

    def _filter_targets(self, only_suggested: bool) -> None:
        """The rows stay when their suggestions are taken, so that none moves under the pointer."""
        self.find_target.keep_to({each.target for each in self.suggestions} if only_suggested else None)

    def _fill(self, mapping: dict[int, int], *, new_ids_pass: bool = False) -> None:
        self.mapping, self._new_ids_pass = mapping, new_ids_pass
        self._show()

    def _fill_with_same_ids(self) -> None:
        self._fill(
            {each: each for each in self.sources.classes if each in self.targets.classes}, new_ids_pass=True
        )

    def _take(self, suggestions: Iterable[ClassSuggestion]) -> None:
        for each in suggestions:
            if self._passes_by_id(each.target):
                del self.mapping[each.target]
            self.mapping[each.source] = each.target
        self._show()

    def _tick(self, item: QTableWidgetItem) -> None:
        source, target = self.sources.classes[item.row()], self.targets.current_class
        if item.checkState() == Qt.CheckState.Checked and target is not None:
            self.mapping[source] = target
        else:
            self.mapping.pop(source, None)
        self._show()

    def _show_selected(self) -> None:
        self._show_sources()
        ticked = (at for at, each in enumerate(self.sources.classes) if self._is_ticked(each))
        if (position := next(ticked, None)) is not None:
            self.sources.setCurrentCell(position, CLASS_NAME)

    def _is_ticked(self, source: int) -> bool:
        return source in self.mapping and self.mapping[source] == self.targets.current_class

    def _show(self) -> None:
        self._show_targets()
        self._show_sources()
        counts, images = self._counts.detections, self._counts.images
        keeps = sum(counts[each] for each in self.mapping)
        drops = sum(counts[each] for each in self.sources.classes) - keeps
        text = (
            f"Keeps {counted(keeps, 'detection')} and drops {drops:,}, at a confidence of "
            f"{self._review.settings.conf:g} or more, in {images:,} of "
            f"{counted(self._images, 'image')}{' so far' if self.counting else ''}."
        )
        if images > IMAGES_FOR_SUGGESTIONS:
            text += f" Suggestions count the boxes of {IMAGES_FOR_SUGGESTIONS:,}."
        if self.sources.classes and not self.mapping:
            text += " Keep at least one class."
        self.totals.setText(text)
        self.take_all.setEnabled(bool(self.suggestions))
        self.only_suggested.setText(f"Only suggestions ({len(self.suggestions):,})")
        # Only the count shows which classes nameless predictions have.
        self.accept_button.setEnabled(bool(self.mapping) and bool(self._theirs or not self.counting))

    def _show_targets(self) -> None:
        table, suggested = self.targets, {each.target: each for each in self.suggestions}
        sources: dict[int, list[str]] = {}
        for source, target in sorted(self.mapping.items()):
            sources.setdefault(target, []).append(self._theirs.get(source, str(source)))
        for position, target in enumerate(table.classes):
            text = ", ".join(sources.get(target, ["none"]))
            table.show_text(position, SOURCES, text, muted=target not in sources)
            evidence = suggested[target].evidence(self._theirs, self._ours) if target in suggested else ""
            table.show_text(position, SUGGESTION, evidence)
            for index in (CLASS_NAME, SOURCES, SUGGESTION):
                table.cell(position, index).setToolTip(plain_tooltip(table.cell(position, index).text()))
            if not evidence:
                table.removeCellWidget(position, TAKE)
            elif not table.cellWidget(position, TAKE):
                table.setCellWidget(position, TAKE, self._take_button(target))

    def _take_button(self, target: int) -> QWidget:
        take = button(
            "Take", lambda: self._take([each for each in self.suggestions if each.target == target])
        )
        return named(take, f"Take the suggestion for {class_title(target, self._ours)}")

    def _show_sources(self) -> None:
        table, label = self.sources, self._review.dataset.names.label
        table.setEnabled(self.targets.current_class is not None)
        with QSignalBlocker(table):
            for position, source in enumerate(table.classes):
                is_ticked, count = self._is_ticked(source), self._counts.detections[source]
                is_elsewhere = source in self.mapping and not is_ticked
                target = f"  → {label(self.mapping[source])}" if is_elsewhere else ""
                table.show_text(
                    position, CLASS_NAME, class_title(source, self._theirs) + target, muted=is_elsewhere
                )
                table.show_text(position, DETECTIONS, f"{count:,}", muted=not count)
                state = Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
                table.cell(position, CLASS_NAME).setCheckState(state)


def _count_detections(
    review: Review, images: Sequence[str], theirs: Mapping[int, str], channel: Channel
) -> None:
    """Count the detections as they arrive, and set those of a random sample against the boxes."""
    source, settings, ours = review.comparer.source, review.settings, review.dataset.names.by_id
    by_name, alike = match_by_name(theirs, ours), spelt_alike(theirs, ours)
    detections, overlaps, detected = Counter[int](), ClassOverlaps(), 0

    def count(image: str, found: Boxes) -> None:
        nonlocal detected
        confident = found[found.scores >= settings.conf]
        detections.update(confident.classes.tolist())
        detections.update(dict.fromkeys(found.classes.tolist(), 0))
        detected += 1
        if detected <= IMAGES_FOR_SUGGESTIONS:
            document = review.documents.get(image)
            if document.can_be_compared and not too_many_to_compare(document.boxes, confident):
                overlaps.add(document.boxes, confident, settings.merge_iou)

    def report(is_complete: bool) -> None:
        suggestions = suggest_classes(by_name, alike, overlaps)
        channel.send(_Counts(detections.copy(), list(overlaps.boxes), suggestions, detected, is_complete))

    waiting, is_complete = random.Random(0).sample(images, len(images)), False
    while True:
        began = reported = time.monotonic()
        tried, waiting = waiting, []
        for image in tried:
            channel.check()
            with contextlib.suppress(ReviewError):  # The window reports an image that can't be read.
                found = source.boxes(image, quick=True) if source else None
                if found is None:
                    waiting.append(image)
                elif found.boxes is not None:
                    count(image, found.boxes)
            if time.monotonic() - reported > 0.25:
                reported = time.monotonic()
                report(is_complete)
        is_complete = True
        report(is_complete)
        if not (waiting and source and source.can_detect):
            return
        newest_message(channel, 1 + 10 * (time.monotonic() - began))  # Leaves the processor to the detector.
