"""Every change of the class ids, in one append-only log. What is kept in old ids is read through it."""

import sqlite3
from collections.abc import Iterable, Mapping
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from hbb2obb_gui.store.database import BadRecord, Database, from_json, insert, to_json
from hbb2obb_gui.store.ids import AFTER_ALL

Step = tuple[str, Mapping[int, int]]  # A label set, and its new ids by the old. A class left out is dropped.


class Cause(StrEnum):
    REMAP = "remap"
    RESTORE = "restore"  # It takes back the remaps made after `returns_to`.
    OUTSIDE = "outside"  # Another program. No restore takes that back.


class Renumbering(Struct, frozen=True, omit_defaults=True):
    cause: Cause
    label_set: str  # The one that was open.
    new_ids: dict[str, dict[int, int]] = {}  # By label set: those that read the same names follow a remap.
    key: str = ""  # Names a remap, as in a team's package.
    names_file: str = ""
    names_ids: dict[int, int] = {}  # The new id of each class in `names_file` that keeps a meaning.
    returns_to: str = ""
    id: str = ""  # Of the operation that made it.


class RenumberingLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def remaps(self, until: str = AFTER_ALL) -> list[Renumbering]:
        """Those that stood at that moment, oldest first."""
        standing = []
        for each in reversed(self._all()):
            if each.id <= until and each.cause is Cause.RESTORE:
                until = each.returns_to
            elif each.id <= until and each.cause is Cause.REMAP:
                standing.append(each)
        return standing[::-1]

    @property
    def latest_key(self) -> str:
        remaps = self.remaps()
        return remaps[-1].key if remaps else ""

    def outside(self, label_set: str, since: str, until: str = AFTER_ALL) -> list[Renumbering]:
        later = (each for each in self._all() if since < each.id < until)
        return [each for each in later if each.cause is Cause.OUTSIDE and each.label_set == label_set]

    def ids_since(self, label_set: str, moment: str) -> dict[int, int] | None:
        """Today's id of each class of that moment, whoever has renumbered it. None if nobody has."""
        earlier = self.remaps(moment)
        later = [*(each for each in self.remaps() if each not in earlier), *self.outside(label_set, moment)]
        return composed(steps_of(sorted(later, key=lambda each: each.id)), label_set)

    def _all(self) -> list[Renumbering]:
        log = []
        for its_id, details in self._database.read("SELECT id, details FROM renumberings ORDER BY id"):
            try:
                log.append(replace(from_json(details, Renumbering), id=its_id))
            except BadRecord as error:
                self._database.report_damage(error)
        return log


def steps_of(renumberings: Iterable[Renumbering]) -> list[Step]:
    return [step for each in renumberings for step in each.new_ids.items()]


def composed(steps: Iterable[Step], label_set: str) -> dict[int, int] | None:
    """Each class's id after all the label set's steps, without the dropped classes. None if it has none."""
    ids = None
    for step in (step for its_set, step in steps if its_set == label_set):
        ids = dict(step) if ids is None else chained(ids, step)
    return ids


def chained(first: Mapping[int, int], second: Mapping[int, int]) -> dict[int, int]:
    """One change of ids after the other. A class that either lacks is dropped."""
    return {old: second[new] for old, new in first.items() if new in second}


def log_renumbering(connection: sqlite3.Connection, operation: str, renumbering: Renumbering) -> None:
    insert(connection, "renumberings", id=operation, details=to_json(renumbering))
