"""VisDrone-DET: left, top, width, height, score, category, truncation and occlusion."""

import re

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.exchange.rows import numbers
from hbb2obb_gui.dataset.labels.named import Item, frame_between, item_of

# Categories 1 to 10, in the order that gives them Ultralytics' ids.
USUAL_NAMES = (
    *("pedestrian", "people", "bicycle", "car", "van"),
    *("truck", "tricycle", "awning-tricycle", "bus", "motor"),
)
_NAMES = ("ignored regions", *USUAL_NAMES, "others")
_THOUSANDS = re.compile(r"[1-9][.,][0-9]{3}")


def visdrone_row(fields: list[str]) -> Item:
    if len(fields) != 8:
        raise InputError(f"a VisDrone row is 8 numbers, not {len(fields)}")
    x, y, width, height, score, category, truncation, occlusion = numbers(fields)
    if category not in range(len(_NAMES)) or not 0 <= score <= 1:
        raise InputError("the fifth number should be a score from 0 to 1, and the sixth a category up to 11")
    if score % 1 == 0 and (odd := next(filter(_THOUSANDS.fullmatch, fields), None)):
        raise InputError(f"“{odd}” should be whole pixels, without a mark for thousands")
    name = _NAMES[int(category)]
    is_ignored = score == 0 and name in USUAL_NAMES  # As VisDrone's evaluation has it.
    stated = {"truncated": truncation, "occluded": occlusion, "score": score % 1, "category": is_ignored}
    return item_of(_NAMES[0] if is_ignored else name, frame_between((x, y, x + width, y + height)), stated)
