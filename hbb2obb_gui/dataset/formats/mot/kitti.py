"""KITTI's labels for tracking: a frame from 0 and an id, before a row of its labels for detection."""

import contextlib
from collections import defaultdict
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import TRACK, Annotation
from hbb2obb_gui.dataset.formats.base import Contents, Format, Input
from hbb2obb_gui.dataset.formats.mot.frames import frame_entries, frames_folder
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.rows import Kitti
from hbb2obb_gui.dataset.formats.yolo.grammar import line_fields
from hbb2obb_gui.dataset.labels.tracks import track_id
from hbb2obb_gui.dataset.text import decode, head_and_tail, split_lines


class KittiTracks(Format):
    key = "kitti_tracking"
    title = "KITTI tracking"
    suffixes = (".txt",)
    many_images = True

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        for line in head_and_tail(path).splitlines()[:3]:
            with contextlib.suppress(InputError):
                return bool(_row(line_fields(line.decode("latin-1")))[1].box)
        return False

    def image_folder(self, path: Path) -> Path | None:
        return frames_folder(path)

    def read(self, content: bytes, given: Input) -> Contents:
        frames, path = defaultdict[int, list[Annotation]](list), given.path or Path(given.file)
        for index, line in enumerate(split_lines(decode(content, given.file, given.codec)[0]), 1):
            try:
                if fields := line_fields(line):
                    frame, annotation = _row(fields)
                    frames[frame].append(annotation._replace(place=f"{given.file}, line {index}"))
            except InputError as error:
                given.notes.add("Lines that can't be read, left out", f"{given.file}, line {index}: {error}")
        entries, notices = frame_entries(
            path, (given.frames_of or frames_folder)(path), frames, 0, given.file
        )
        for notice in notices:
            given.notes.say(notice)
        return Contents(entry._replace(annotations=frames[frame]) for frame, entry in entries.items())


def _row(fields: list[str]) -> tuple[int, Annotation]:
    if len(fields) < 17 or (frame := track_id(number(fields[0]))) < 0 or number(fields[1]) % 1 != 0:
        raise InputError("a row is a frame, an id, a class name and 14 or 15 numbers")
    annotation = Kitti().row(fields[2:])
    box = annotation.box and annotation.box._replace(track=track_id(number(fields[1])))
    return frame, annotation._replace(box=box, track_field=(TRACK,))
