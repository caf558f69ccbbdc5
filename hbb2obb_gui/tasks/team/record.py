"""What `collect` remembers of an image, so that a later package is joined as if all had come together.

The record lies among the store's contents, and a COLLECTED decision holds its key. So a restore, which takes
decisions back, takes the record back too.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hbb2obb_gui.core.boxes import Bounds
from hbb2obb_gui.dataset.labels.objects import FieldPath
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import COLLECTED, Decision
from hbb2obb_gui.store.columns import decisions_from, decisions_text, json_from
from hbb2obb_gui.tasks.team.opinions import Opinion, Stance, tagged

COLLECTED_FROM = "collected_from"  # The setting with the annotators' names.


class Voice(NamedTuple):
    """One annotator's work on one image since the split."""

    opinions: tuple[Opinion, ...] = ()
    added: tuple[Decision, ...] = ()
    removed: tuple[Decision, ...] = ()
    made_file: bool = False  # The image had no label file at the split, and has one in the package.
    image_fields: tuple[tuple[FieldPath, Any], ...] = ()  # Those that they changed. None is a removal.


class Credit(NamedTuple):
    """The annotators who wanted a change to a box."""

    bounds: Bounds
    names: tuple[str, ...]
    key: str = ""  # Its class or its shape. With none, the whole of it.


@dataclass(frozen=True)
class Collected:
    """The record of one image, for the packages of one split."""

    voices: dict[str, Voice] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # By annotator: the id of their latest operation.
    here: tuple[Opinion, ...] = ()  # What was done in the dataset itself.
    overruled: tuple[Opinion, ...] = ()  # By later work in the dataset: whole, or in their keys.
    made_file: bool = False  # The label file exists only because of `collect`.
    credits: tuple[Credit, ...] = ()
    # Two annotators' names, the number of objects that both judged, and the number that they judged alike.
    agreement: tuple[tuple[str, str, int, int], ...] = ()
    latest: str = ""  # The id of the dataset's latest operation on the image when it was collected.

    @property
    def is_by_whole_lines(self) -> bool:
        """Release 1.1.0 kept the dataset's own line of an object whole, and a disputed one as it was."""
        return bool(self.voices) and not self.latest


def records_of(decisions: Sequence[Decision], store: Store) -> dict[str, Collected]:
    """The records of the image that has these decisions, by the id of their split."""
    marks = [each for each in decisions if each.subject == COLLECTED]
    return records_from(store.history.content(marks[-1].note) or b"") if marks else {}


def records_from(content: bytes) -> dict[str, Collected]:
    return {split: _record(**fields) for split, fields in json_from(content.decode()).items()}


def records_content(records: Mapping[str, Collected]) -> bytes:
    def fields(record: Collected) -> dict[str, Any]:
        voices = {
            name: (opinions, decisions_text(added), decisions_text(removed), *rest)
            for name, (opinions, added, removed, *rest) in record.voices.items()
        }
        return vars(record) | {"voices": voices}

    return json.dumps({split: fields(each) for split, each in records.items()}, sort_keys=True).encode()


def _record(voices: Any, here: Any, overruled: Any, credits: Any, agreement: Any, **plain: Any) -> Collected:
    return Collected(
        voices={name: _voice(*fields) for name, fields in voices.items()},
        here=_opinions(here),
        overruled=_opinions(overruled),
        credits=tuple(Credit(tuple(bounds), tuple(names), *key) for bounds, names, *key in credits),
        agreement=tuple(map(tuple, agreement)),
        **plain,
    )


def _voice(opinions: Any, added: str, removed: str, made_file: bool, image_fields: Any = ()) -> Voice:
    fields = tuple((tuple(path), value) for path, value in image_fields)
    said = tuple(tagged(each, number) for number, each in enumerate(_opinions(opinions)))
    return Voice(said, decisions_from(added), decisions_from(removed), made_file, fields)


def _opinions(rows: Any) -> tuple[Opinion, ...]:
    return tuple(_opinion(*row) for row in rows)


def _opinion(
    name: str,
    stance: str,
    origin: int | None,
    line: str | None,
    dismissed: Any,
    keys: Any = (),
    tags: Any = (),
) -> Opinion:
    keys = tuple(key if isinstance(key, str) else tuple(key) for key in keys)
    return Opinion(name, Stance(stance), origin, line, dismissed and tuple(dismissed), keys, tuple(tags))
