"""What `collect` remembers of an image, so that a later package is joined as if all had come together.

It lies among the store's contents, and a `CollectedWork` record holds its key. So a restore reaches it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hbb2obb_gui.core.boxes import Bounds
from hbb2obb_gui.dataset.labels.objects import FieldPath
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.database import from_json
from hbb2obb_gui.store.records import CollectedWork, Record, of_type
from hbb2obb_gui.tasks.team.opinions import Opinion


class Contribution(NamedTuple):
    """One annotator's work on one image since the split."""

    opinions: tuple[Opinion, ...] = ()
    added: tuple[Record, ...] = ()
    removed: tuple[Record, ...] = ()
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

    contributions: dict[str, Contribution] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # By annotator: the id of their latest operation.
    here: tuple[Opinion, ...] = ()  # What was done in the dataset itself.
    overruled: tuple[Opinion, ...] = ()  # By later work in the dataset: whole, or in their keys.
    made_file: bool = False  # The label file exists only because of `collect`.
    credits: tuple[Credit, ...] = ()
    # Two annotators' names, the number of objects that both judged, and the number that they judged alike.
    agreement: tuple[tuple[str, str, int, int], ...] = ()
    latest: str = ""  # The id of the dataset's latest operation on the image when it was collected.
    # The labels lack the annotators' changes to any object that the dataset edited too, or that is disputed.
    is_partly_applied: bool = False

    @property
    def added_records(self) -> list[Record]:
        """Those of all the annotators, by name."""
        return [each for name in sorted(self.contributions) for each in self.contributions[name].added]


def collected_of(records: Sequence[Record], store: Store) -> dict[str, Collected]:
    """What has been collected for the image that has these records, by the id of the split."""
    marks = of_type(records, CollectedWork)
    return from_json(store.history.content(marks[-1].content) or b"", dict[str, Collected]) if marks else {}
