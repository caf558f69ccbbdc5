"""Each image's conversions, as the store keeps them.

They are kept as one content of the history, whose key is in a decision. So they belong to one label
folder, and go back with a restore.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hbb2obb_gui.core.boxes import Box, Outline
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.fits import BoxConversion
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import CONVERSIONS, WHOLE_IMAGE, Change, Decision, Verdict


def conversions_of(document: Document, store: Store) -> list[BoxConversion] | None:
    """None where `orient` didn't write the file, or the store no longer knows."""
    if not (marks := _marks(document)):
        return None
    try:
        return list(map(_conversion, json.loads(store.history.content(marks[-1].note) or b"")))
    except (ReviewError, ValueError, TypeError, KeyError):
        return None


def recording(document: Document, conversions: Sequence[BoxConversion], store: Store) -> Change:
    """The change that stores these as the image's conversions. It is empty if they are stored already."""
    key, marks = store.history.keep(json.dumps(list(map(_fields, conversions))).encode()), _marks(document)
    if [each.note for each in marks] == [key]:
        return Change(document.image)
    return Change(
        document.image, added=(Decision(CONVERSIONS, Verdict.EDIT, WHOLE_IMAGE, NONE, key),), removed=marks
    )


def _marks(document: Document) -> tuple[Decision, ...]:
    return tuple(each for each in document.decisions if each.subject == CONVERSIONS)


def _fields(conversion: BoxConversion) -> dict[str, Any]:
    upright, written = conversion.upright, conversion.written
    return conversion._asdict() | {
        "upright": [upright.class_id, _flat_rounded(upright.bounds)],
        "written": written and written.outline and _flat_rounded(written.outline.points),
        "candidates": [_flat_rounded(each.points) for each in conversion.candidates],
        "evidence": _flat_rounded(conversion.evidence),
    }


def _conversion(fields: dict[str, Any]) -> BoxConversion:
    (class_id, bounds), written = fields["upright"], fields["written"]
    upright = Box(int(class_id), np.array(bounds, np.float64).reshape(4))
    return BoxConversion(
        upright,
        written and upright.with_outline(_corners(written)),
        tuple(map(_corners, fields["candidates"])),
        tuple(map(float, fields["evidence"])),
        float(fields["doubt"]),
        str(fields["reason"]),
        int(fields["remaps"]),
    )


def _corners(numbers: list[float]) -> Outline:
    return Outline.of(np.reshape(numbers, (4, 2)), oriented=True)


def _flat_rounded(numbers: Any) -> list[float]:
    return list(np.ravel(numbers).astype(np.float64).round(3).tolist())
