"""What `collect` remembers of an image, so that a later package is joined as if all had come together.

The record lies among the store's contents, and a COLLECTED decision holds its key. So a restore, which takes
decisions back, takes the record back too.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hbb2obb_gui.boxes import Bounds
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import COLLECTED, Decision
from hbb2obb_gui.store.columns import decisions_from, decisions_text, json_from
from hbb2obb_gui.team.opinions import Opinion, Stance

COLLECTING = "Collect the work of "  # Starts the description of each operation that `collect` makes.
COLLECTED_FROM = "collected_from"  # The setting with the annotators' names.


class Voice(NamedTuple):
    """One annotator's work on one image since the split."""

    opinions: tuple[Opinion, ...] = ()
    added: tuple[Decision, ...] = ()
    removed: tuple[Decision, ...] = ()
    made_file: bool = False  # The image had no label file at the split, and has one in the package.


@dataclass(frozen=True)
class Collected:
    """The record of one image, for the packages of one split."""

    voices: dict[str, Voice] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # By annotator: the id of their latest operation.
    here: tuple[Opinion, ...] = ()  # What was done in the dataset itself.
    overruled: tuple[Opinion, ...] = ()  # Their object has been changed or settled in the dataset since.
    made_file: bool = False  # The label file exists only because of `collect`.
    # Each box that was added, changed or deleted, with the annotators who wanted that.
    credits: tuple[tuple[Bounds, tuple[str, ...]], ...] = ()
    # Two annotators' names, the number of objects that both judged, and the number that they judged alike.
    agreement: tuple[tuple[str, str, int, int], ...] = ()


def records_of(decisions: Sequence[Decision], store: Store) -> dict[str, Collected]:
    """The records of the image that has these decisions, by the id of their split."""
    marks = [each for each in decisions if each.subject == COLLECTED]
    return records_from(store.history.content(marks[-1].note) or b"") if marks else {}


def records_from(content: bytes) -> dict[str, Collected]:
    return {split: _record(**fields) for split, fields in json_from(content.decode()).items()}


def records_content(records: Mapping[str, Collected]) -> bytes:
    def fields(record: Collected) -> dict[str, Any]:
        voices = {
            name: (each.opinions, decisions_text(each.added), decisions_text(each.removed), each.made_file)
            for name, each in record.voices.items()
        }
        return vars(record) | {"voices": voices}

    return json.dumps({split: fields(each) for split, each in records.items()}, sort_keys=True).encode()


def _record(
    voices: Any, stamps: Any, here: Any, overruled: Any, made_file: bool, credits: Any, agreement: Any
) -> Collected:
    return Collected(
        {
            name: Voice(_opinions(opinions), decisions_from(added), decisions_from(removed), made)
            for name, (opinions, added, removed, made) in voices.items()
        },
        stamps,
        _opinions(here),
        _opinions(overruled),
        made_file,
        tuple((tuple(bounds), tuple(names)) for bounds, names in credits),
        tuple(map(tuple, agreement)),
    )


def _opinions(rows: Any) -> tuple[Opinion, ...]:
    return tuple(
        Opinion(name, Stance(stance), origin, line, dismissed and tuple(dismissed))
        for name, stance, origin, line, dismissed in rows
    )
