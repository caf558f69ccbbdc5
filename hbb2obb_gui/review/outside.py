"""Notice what other programs do to all that an open review takes for granted, and follow it.

`OpenDocuments.sync` does the same for one image's label file.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Flag, auto
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.files import file_stamp
from hbb2obb_gui.store.changes import Change, LineEdit
from hbb2obb_gui.words import listed

if TYPE_CHECKING:
    from hbb2obb_gui.review.session import Session


class Replaced(Flag):
    STORE = auto()
    NAMES = auto()
    PREDICTIONS = auto()
    PICTURE = auto()


class Outside:
    """A look costs a few `stat` calls, so there is one before every decision and every save."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._seen: dict[Replaced, tuple[Path | None, object]] = {}
        self._untold = Replaced(0)
        self._has_changed(Replaced.NAMES, session.dataset.names.path)

    def watch_picture(self, image: str) -> None:
        self._seen.pop(Replaced.PICTURE, None)
        self._has_changed(Replaced.PICTURE, self._session.dataset.image_path(image))

    def look(self) -> None:
        session = self._session
        if session.store.rejoin():
            self._untold |= Replaced.STORE
        if self._has_changed(Replaced.NAMES, session.dataset.names.path):
            self._take_names()
        if session.source and session.source.is_outdated():
            self._untold |= Replaced.PREDICTIONS
        if self._has_changed(Replaced.PICTURE, self._seen.get(Replaced.PICTURE, (None,))[0]):
            self._untold |= Replaced.PICTURE

    def take_news(self) -> Replaced:
        self.look()
        untold, self._untold = self._untold, Replaced(0)
        return untold

    def _has_changed(self, what: Replaced, path: Path | None) -> bool:
        now = path, path and file_stamp(path)
        before, self._seen[what] = self._seen.get(what, now), now
        return before != now

    def _take_names(self) -> None:
        session, dataset = self._session, self._session.dataset
        old = dataset.names
        try:
            dataset.reload_names()
        except ReviewError:
            return  # It is half written, and will change again.
        new = dataset.names
        if not new.by_id or new.by_id == old.written:
            dataset.names = old
            return
        unwritten = old.by_id.items() - old.written.items()
        ours = {key: name for key, name in unwritten if new.by_id.get(key) == old.written.get(key)}
        if ours:
            dataset.names = replace(new, by_id=new.by_id | ours, as_read=new.by_id)
        ids = {name: key for key, name in reversed(dataset.names.by_id.items())}
        differ = {key: name for key, name in old.by_id.items() if dataset.names.by_id.get(key) != name}
        moved = {key: ids[name] for key, name in differ.items() if name in ids}
        assert new.path
        session.notify(
            f"Another program changed {dataset.relative(new.path)}. Its names are used from now on."
        )
        if moved:
            self._renumber_unsaved(moved)
            class_map = {key: moved.get(to, to) for key, to in (session.settings.class_map or {}).items()}
            session.settings = replace(session.settings, class_map=class_map or None)
        session.names_changed()
        self._untold |= Replaced.NAMES

    def _renumber_unsaved(self, moved: Mapping[int, int]) -> None:
        """The annotator chose a class by its name, so a box that isn't saved yet follows that name."""
        session, changes = self._session, []
        for image in session.documents.unsaved_images():
            document = session.documents.get(image)
            labels, chosen, edits = document.labels, set[str](), []
            for _, old, new in document.pending:
                before, after = (line and labels.box_of(line, document.size) for line in (old, new))
                if new and after and (not before or old in chosen or before.class_id != after.class_id):
                    chosen.add(new)
            for position, (line, class_id) in enumerate(
                zip(labels.lines, labels.line_classes(), strict=True)
            ):
                if line in chosen and class_id is not None and class_id in moved:
                    edits.append(
                        LineEdit(position, line, labels.changed_line(line, None, class_id=moved[class_id]))
                    )
            changes.append(Change(image, tuple(edits), units=labels.units))
        if operation := session.commit("Gave unsaved boxes their classes' new ids", changes):
            session.notify(
                f"{operation.description}: {listed([each.image for each in operation.changes], 3)}."
            )
        session.steps.clear()  # They would bring the old ids back.
