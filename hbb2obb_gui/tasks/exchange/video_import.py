"""A video in, a dataset of its frames out. A frame is called by its number in the video, from 1."""

import os
import shutil
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath

from hbb2obb_gui.core.boxes import NO_BOXES
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.progress import Progress, Unit
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folders import is_folder, stem, walk
from hbb2obb_gui.dataset.formats.base import Input
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes, write_new
from hbb2obb_gui.dataset.formats.mot.frames import number_in_name
from hbb2obb_gui.dataset.formats.registry import YOLO, format_for_frames, import_formats, imported_format
from hbb2obb_gui.dataset.image_header import image_header
from hbb2obb_gui.dataset.names.choice import choose_names, is_names_file, names_files_in, yaml_lines
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.dataset.video import count_frames, frames_of
from hbb2obb_gui.tasks.exchange.annotation_files import Annotations, read_annotations
from hbb2obb_gui.tasks.exchange.imported_boxes import ImportedBoxes
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, scratch_for, staged
from hbb2obb_gui.tasks.exchange.writing import NewDataset
from hbb2obb_gui.tasks.options import ImportOptions

_LABELS = Option("labels", command="import")
_WRITERS = 4
_QUALITY = 95
_TRIED_FILES = 20


def import_video(options: ImportOptions, progress: Progress) -> Summary:
    labels, notes = options.labels, Notes()
    check_out(options.out, [labels] if labels else [])
    count = count_frames(options.source, progress)
    if labels and not os.path.lexists(labels):
        raise InputError(
            f"{labels} doesn't exist. Name a file of labels, or a folder with one for each frame."
        )
    rows = (
        _yolo_files(labels) if labels and is_folder(labels) and options.format not in import_formats() else []
    )
    if labels and not rows:
        given = Input("", options.encoding, notes, progress, options.voc_inclusive, options.columns)
        given = given._replace(frames_of=lambda file: None, keeps_tracks=True)
        format = import_formats().get(options.format or "")
        return _with_annotations(
            read_annotations(labels, given, format, None), count, notes, options, progress
        )
    if options.val:
        notes.say("Nothing is held out. Export the dataset to get a val split.")
    places = _places([file.name for file in rows], [None] * len(rows), count, notes)
    with staged(options.out) as folder:
        frames = _write_frames(options, count, folder / "images", progress)
        kept = {frames[at].stem: file for at, file in zip(places, rows, strict=True) if at in frames}
        (folder / "labels").mkdir()
        for name, file in kept.items():  # They stay as they are, with any ids.
            shutil.copyfile(file, folder / "labels" / f"{name}.txt")
        if rows:
            _copy_names(rows[0].parent, labels or rows[0].parent, folder)
    return Summary(
        counted(len(frames), "frame") + (f", {len(kept):,} with labels" if rows else ""), notes.lines()
    )


def _with_annotations(
    annotations: Annotations, count: int, notes: Notes, options: ImportOptions, progress: Progress
) -> Summary:
    stated = annotations.images
    places = _places(
        [each.paths[0][-1] for each in stated], [each.entry.frame for each in stated], count, notes
    )
    # A file of a whole video has no row for an empty frame.
    are_all_seen = any(each.entry.frame is not None for each in stated)
    class_ids = {name: at for at, name in enumerate(annotations.classes)}
    with scratch_for(options.out, ".frames") as folder:
        frames, by_place = (
            _write_frames(options, count, folder, progress),
            dict(zip(places, stated, strict=True)),
        )
        for at, each in by_place.items():
            each.found = frames.get(at)
        placed, items = (
            ImportedBoxes([each for each in stated if each.found], annotations.format, options, notes),
            [],
        )
        for at, path in frames.items():
            header, name = image_header(path), PurePosixPath(path.name)
            item = LabelledImage(
                path.name, path, name, "", header.size, NO_BOXES, are_all_seen, is_temporary=True
            )
            if own := by_place.get(at):
                boxes, details = placed.of(own, [class_ids[each] for each in own.classes], header)
                item = replace(item, boxes=boxes, details=details, labelled=bool(boxes) or own.entry.labelled)
            items.append(item)
        names = [one_line(key.rpartition("\0")[0] or key) for key in annotations.classes]
        collection = Collection(names, items, notes)
        whole = replace(options, val=options.val or 0, unlabelled=True)  # A split would cut the clip up.
        return NewDataset(collection, format_for_frames(collection), whole, progress).write(
            options.out, progress
        )


def _places(names: Sequence[str], frames: Sequence[int | None], count: int, notes: Notes) -> list[int]:
    """In the video, from 0. Where its format doesn't tell a frame, the number in its name does."""
    cure = remedy("Give the labels of this one video, with a number in each frame's name, as {}.", _LABELS)
    places = [each for each in frames if each is not None]
    if len(places) < len(names):
        numbers = [number_in_name(stem(name) or name) for name in names]
        if None in numbers:
            raise InputError(
                f"The labels name {names[numbers.index(None)]}, which has no frame's number.", cure
            )
        places = [each or 0 for each in numbers]
        is_cvats = all(name.startswith("frame_") and len(stem(name) or name) == 12 for name in names)
        first = 0 if 0 in places or (is_cvats and count not in places) else 1
        if 0 not in places and count not in places:
            example = names[places.index(min(places))]
            notes.say(f"{example} is taken for frame {min(places) + 1 - first:,}, the video's first being 1.")
        places = [each - first for each in places]
    if len(set(places)) < len(places):
        raise InputError("The labels have several images for one frame.", cure)
    if places and min(places) >= count:
        raise InputError(f"The labels start at frame {min(places) + 1:,}, but the video has {count:,}.", cure)
    if beyond := sum(each >= count for each in places):
        notes.say(f"The labels of {counted(beyond, 'frame')} after the video's last are left out.")
    return places


def _write_frames(options: ImportOptions, count: int, folder: Path, progress: Progress) -> dict[int, Path]:
    """Gives the files, by their place in the video."""
    folder.mkdir(exist_ok=True)
    paths, pending = dict[int, Path](), deque[Future[None]]()
    with closing(frames_of(options.source, options.every)) as frames, ThreadPoolExecutor(_WRITERS) as pool:
        for at, frame in enumerate(frames):
            progress("Writing frames", at, count, Unit.IMAGES)
            if frame:
                paths[at] = folder / f"{at + 1:06}.jpg"
                pending.append(pool.submit(frame.save, paths[at], quality=_QUALITY))
            if len(pending) > _WRITERS:  # Waiting frames would fill the memory.
                pending.popleft().result()
        for each in pending:
            each.result()
    return paths


def _yolo_files(top: Path) -> list[Path]:
    """Those in the folder or in its only folder of them. Empty if the labels are in another format."""
    found = []
    for folder, listing in walk(top):
        files = [folder / name for name in listing.texts if number_in_name(stem(name)) is not None]
        tried = [file for file in files if file.stat().st_size][:_TRIED_FILES]
        if any(map(YOLO.holds_labels, tried)) and not any(map(imported_format, tried)):
            found.append([file for file in files if not is_names_file(file.name)])
            if folder == top:
                break
    if len(found) > 1:
        raise InputError(f"{top} has several folders of labels.", remedy("Name one as {}.", _LABELS))
    return found[0] if found else []


def _copy_names(labels: Path, top: Path, out: Path) -> None:
    """A data.yaml isn't copied, since its paths would lead to other images."""
    homes = (each for each in (labels, *labels.parents) if each.is_relative_to(top.parent))
    names = choose_names([], [file for each in homes for file in names_files_in(each)], labels)
    if names.by_id:
        write_new(out / "classes.yaml", "".join(f"{line}\n" for line in yaml_lines(names.by_id)))
