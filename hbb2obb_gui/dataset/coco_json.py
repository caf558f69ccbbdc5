"""What COCO datasets and COCO results have in common."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hbb2obb_gui.dataset.labels.coco_file import MAX_COCO_BYTES
from hbb2obb_gui.dataset.labels.coco_file import coco_id as coco_id
from hbb2obb_gui.dataset.labels.json_text import json_faults
from hbb2obb_gui.dataset.text import decode, guess_notices, read_bytes


def load_coco(
    file: Path,
    shown: str,
    take: Callable[[dict[str, Any]], object],
    codec: str | None,
    notify: Callable[[str], None],
) -> Any:
    """`take` gets each object as it is parsed, and gives what stands in its place."""
    text, encoding = decode(read_bytes(file, MAX_COCO_BYTES, "a COCO file") or b"", shown, codec)
    for notice in guess_notices(shown, encoding, codec):
        notify(notice)
    with json_faults(shown):
        return json.loads(text, object_hook=take)
