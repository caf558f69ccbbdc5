"""From what the user named as DATA to the dataset's root, and the part of it to review."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, remedy
from hbb2obb_gui.core.paths import STORE_FOLDER, has_store
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.discovery import roots
from hbb2obb_gui.dataset.discovery.roots import (
    IMAGE_FOLDERS,
    Location,
    image_folder_in,
    split_among,
    split_of_folder,
)
from hbb2obb_gui.dataset.discovery.split_lists import darknet_lists, listed_images, lists_for
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.discovery.survey import (
    LABELS_NAME,
    NEARBY_FOLDERS,
    LabelSource,
    Survey,
    folders_under,
)
from hbb2obb_gui.dataset.folders import Folders, fold, is_folder, is_text, shown_from
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, LABEL_FOLDERS, EditableFormat
from hbb2obb_gui.dataset.formats.registry import shared_format
from hbb2obb_gui.dataset.image_header import IMAGE_FORMATS
from hbb2obb_gui.dataset.image_index import StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, names_files_in
from hbb2obb_gui.dataset.text import head_and_tail
from hbb2obb_gui.dataset.video import is_video

_FEW_FOLDERS, _FEW_NAMES = 10, 200
_BEYOND_CHANCE = 20  # So many names in common are no coincidence.
_UNLABELLED = re.compile(r"unlabell?ed\d*", re.IGNORECASE)
_COMMON_FOLDERS = ("downloads", "desktop", "documents", "tmp", "")  # Unrelated things lie in them.


def locate(data: Path, folders: Folders, codec: str | None = None) -> Location:
    """Below the root, paths are spelled as their folders list them, however they were typed."""
    data = roots.absolute(data)
    location = _locate(
        data if os.path.lexists(data) else folders.respelled(data, Path(data.anchor)), folders, codec
    )
    if not location.data_file:
        location = _at_its_store(location, whole_dataset(location.root, folders, codec), folders, codec)
    start = location.start_image and folders.respelled(location.start_image, location.root)
    if start and not location.label_folder:
        location = location._replace(scopes=(location.root,))
    scopes = [
        scope if scope.suffix.lower() in IMAGE_SUFFIXES else folders.respelled(scope, location.root)
        for scope in location.scopes
    ]
    return location._replace(scopes=tuple(scopes), start_image=start)


def _at_its_store(location: Location, whole: Path, folders: Folders, codec: str | None) -> Location:
    """A store knows images by their paths from its own folder, which therefore stays the root."""
    root = location.root
    if whole != root:
        if whole in (Path.home(), Path.home() / "Pictures") or fold(whole.name) in _COMMON_FOLDERS:
            is_taken = has_store(whole) and not has_store(root)
            return location._replace(root=whole) if is_taken else location._replace(part_of=whole)
        if not has_store(root):
            return location._replace(root=whole)
        notice = (
            f"{root.name} is a part of {whole}, but has a store of its own, and so is opened apart. "
            f"To open it as a part, without those decisions, move its {STORE_FOLDER} away."
        )
        return location._replace(part_of=whole, notices=(notice,))
    if has_store(root):
        return location
    # VOCdevkit and VOCdevkit/VOC2007 are one dataset, whichever of them was opened first.
    if has_store(root.parent) and _wraps(root.parent, root, folders):
        return location._replace(root=root.parent)
    for inner in (root / name for name in folders[root].folders[:_FEW_FOLDERS]):
        if (
            has_store(inner)
            and _wraps(root, inner, folders)
            and whole_dataset(inner, folders, codec) == inner
        ):
            scopes = tuple(inner if scope == root else scope for scope in location.scopes)
            return location._replace(root=inner, scopes=scopes)
    return location


def _wraps(top: Path, inner: Path, folders: Folders) -> bool:
    """Whether `inner` is a dataset's root, and has all the images under `top`."""
    others = _neighbours(top, inner, folders)
    if folders[top].images or names_files_in(top) or roots.root_of(inner, folders) != inner:
        return False
    return not any(_has_images(other, folders) for other in others)


def whole_dataset(root: Path, folders: Folders, codec: str | None) -> Path:
    """A folder higher up, if `root` is one of its splits, or has its labels or its lists of splits there."""
    if roots.data_file_in(root, folders):
        return root
    if (above := roots.yaml_above(root, folders, codec)) and above.root == root.parent:
        return above.root
    is_inner = (
        each for each in root.parents[:2] if fold(each.name) in IMAGE_FOLDERS or split_of_folder(each.name)
    )
    for top in dict.fromkeys([root.parent, *(each.parent for each in is_inner)]):
        if top != root and (
            _is_split_of(top, root, folders)
            or _has_list_for(top, root, folders, codec)
            or _has_labels_for(top, root, folders)
        ):
            return whole_dataset(roots.root_of(top, folders), folders, codec)
    return root


def _locate(data: Path, folders: Folders, codec: str | None) -> Location:
    if is_folder(data):
        holds_labels = fold(data.name) in (*ANNOTATION_FOLDERS, *LABEL_FOLDERS)
        if holds_labels and (images := image_folder_in(data.parent, folders)):
            return Location(roots.root_of(images, folders), (images,), label_folder=data)
        is_so_called = LABELS_NAME.search(f"{data.parent.name}/{data.name}") or split_of_folder(data.name)
        is_apart = is_so_called and not _has_images(data, folders)
        location = _by_labels(data, folders) if is_apart or holds_labels else None  # It may have masks too.
        if location and (is_apart or not any(scope.is_relative_to(data) for scope in location.scopes)):
            return location
        if is_apart:
            _check_editable(data, next(Survey.nearby(data, folders).known_sources(), None))
        return Location(roots.root_of(data, folders), (data,))
    if not os.path.lexists(data):
        raise InputError(f"{data} doesn't exist. Name a dataset's folder, its data.yaml or one image.")
    if data.suffix.lower() in YAML_SUFFIXES:
        return roots.locate_by_yaml(data, folders, codec)
    if data.suffix.lower() in IMAGE_SUFFIXES:
        root = roots.root_of(data.parent, folders)
        return Location(root, (root,), start_image=data)
    if is_video(data):
        raise InputError(
            f"{data} is a video.", remedy("To review its frames, run {} on it.", Command("import"))
        )
    format = shared_format(data)
    if format and format.has_suffix(data.name):
        home = data.parent.parent if fold(data.parent.name) in format.folders else data.parent
        if not (folders[home].images or any(map(split_of_folder, folders[home].folders))):
            above = (each for each in data.parents[:3] if image_folder_in(each, folders))
            home = next(above, None) or (_by_labels(data, folders) or Location(home, ())).root
        return Location(roots.root_of(home, folders), (home,), label_folder=data)
    if location := _by_labels(data, folders) or _by_list(data, folders, codec):
        return location
    if data.suffix.lower() == ".zip":
        raise InputError(f"{data} is an archive.", remedy("Unpack it, or run {} on it.", Command("import")))
    source = next(Survey.nearby(data.parent, folders).sources_in(data.parent, [data.name]), None)
    _check_editable(data, source)
    cause = "is for no image nearby" if source and source.format else "is no label file of a known form"
    raise InputError(
        f"{data} {cause}, nor a data.yaml or an image ({IMAGE_FORMATS}). "
        "Name the folder that holds the images and their labels."
    )


def _check_editable(data: Path, source: LabelSource | None) -> None:
    if source and source.format and not isinstance(source.format, EditableFormat):
        cure = remedy("To review them, run {} on it.", Command("import"))
        raise InputError(f"{data} holds {source.format.title} annotations.", cure)


def _tops(path: Path) -> Iterator[Path]:
    """The folders in which the images of these labels may lie, the nearest first."""
    for top in path.parents[:4]:
        yield top
        holds_only_files = top == path.parent and not is_folder(path)
        if not (holds_only_files or LABELS_NAME.search(top.name) or split_of_folder(top.name)):
            return


def _by_labels(path: Path, folders: Folders) -> Location | None:
    """For a folder of labels, or one label file."""
    for top in _tops(path):
        survey = Survey.nearby(top, folders)
        sources = (
            _sources_under(survey, path, folders)
            if is_folder(path)
            else survey.sources_in(path.parent, [path.name])
        )
        labels = [each for each in sources if isinstance(each.format, EditableFormat)]
        images = [top / image for each in labels for image in survey.images_of(each)]
        if is_text(path.name) and not is_folder(path) and not head_and_tail(path):  # An empty label file.
            images = [
                top / each.image for each in survey.index.best_matches(f"{path.stem}.txt", StatedIn(path))
            ]
        if scopes := tuple(dict.fromkeys(image.parent for image in images)):
            root = roots.root_of(Path(os.path.commonpath(scopes)), folders)
            if is_folder(path):
                is_lone = len(labels) == 1 and labels[0].is_folder and len(scopes) == 1
                return Location(root, scopes, label_folder=labels[0].path if is_lone else path)
            if len(images) > 1 and labels and labels[0].is_folder:
                raise InputError(f"{path} could be for {listed(list(map(str, images)), 3)}. Name its image.")
            return Location(root, scopes, images[0], label_folder=path.parent)
    return None


def _by_list(file: Path, folders: Folders, codec: str | None) -> Location | None:
    """For darknet's `obj.data`, and for a split's list."""
    if file.suffix.lower() == ".data":
        home = Path(os.path.commonpath([each.parent for each in darknet_lists(file, codec)] or [file.parent]))
        return Location(roots.root_of(home, folders), (home,))
    for top in file.parents[:3]:
        if split := lists_for(top, folders, codec).get(file):
            matches = (
                each for _, each in listed_images(file, split, codec, Survey.nearby(top, folders).index)
            )
            if scopes := tuple(top / each[0].image for each in matches if each):
                return Location(roots.root_of(top, folders), scopes)
    return None


def _sources_under(survey: Survey, top: Path, folders: Folders) -> Iterator[LabelSource]:
    for folder, listing in folders_under(top, folders, _FEW_FOLDERS):
        yield from survey.sources_in(folder, listing.unlike_images)


def _is_split_of(top: Path, root: Path, folders: Folders) -> bool:
    names = folders[top].folders
    # Opened apart, further images beside COCO's splits would get labels in a second format.
    is_further = _UNLABELLED.fullmatch(root.name) or (
        folders.child(top, "annotations") and folders[root].images and not folders[root].folders
    )
    is_part = is_further or split_among(root.name, names)
    if not is_part or top / root.name not in (root, root.parent):  # Unpacking may make val2017/val2017.
        return False
    others = [name for name in names if name != root.name]
    if not others:  # Roboflow's download may have this split alone.
        return fold(root.name) == "train" and "README.roboflow.txt" in folders[top].files
    return any(_has_images(top / name, folders) for name in others if split_among(name, names))


def _has_images(folder: Path, folders: Folders) -> bool:
    top = image_folder_in(folder, folders) or folder
    return any(
        listing.images for _, listing in folders_under(top, folders, NEARBY_FOLDERS, labels_first=False)
    )


def _has_list_for(top: Path, root: Path, folders: Folders, codec: str | None) -> bool:
    """Whether a split's list in `top` is of the images in `root`, and not of a neighbour's namesakes."""
    survey, own = Survey.nearby(top, folders), f"{shown_from(top, root)}/"
    for file, split in lists_for(top, folders, codec).items():
        if file.is_relative_to(root):
            continue
        first = itertools.islice(listed_images(file, split, codec, survey.index), _FEW_NAMES)
        entries = [matches for _, matches in first]
        ours = [each[0] for each in entries if len(each) == 1 and each[0].image.startswith(own)]
        if any(each.score.folders for each in ours):
            return True
        if 2 * len(ours) > len(entries):
            neighbours = _neighbours(top, root, folders) if len(ours) < _BEYOND_CHANCE else []
            if not any(_has_images(each, folders) for each in neighbours):
                return True
    return False


def _has_labels_for(top: Path, root: Path, folders: Folders) -> bool:
    """Whether the labels of the images in `root` lie in `top`, or in a folder of labels there."""
    if roots.label_folder_in(root, folders):
        return False
    survey, own = Survey.nearby(top, folders), f"{shown_from(top, root)}/"
    sources = [*survey.sources_in(top, folders[top].unlike_images)]
    for folder in _neighbours(top, root, folders):
        if _is_called_labels_of(root, folder):
            sources += _sources_under(survey, folder, folders)

    def is_for_root(source: LabelSource) -> bool:
        if survey.images_of(source):
            return any(image.startswith(own) for image in survey.images_of(source, only_sure=True))
        # Its sample names none of the images, as where only some were downloaded. Then the names decide.
        if split := split_of_folder(root.name):
            return split_of_file(source.path) == split
        is_apart = fold(source.path.relative_to(top).parts[0]) in (*ANNOTATION_FOLDERS, *LABEL_FOLDERS, "gt")
        return is_apart and root.name.lower().startswith(("img", "frames"))

    if not any(is_for_root(each) for each in sources if each.is_evident):
        return False
    # With labels of its own, it is a dataset, and those above are a neighbour's that has the same names.
    return not any(each.is_evident for each in _sources_under(survey, root, folders))


def _is_called_labels_of(images: Path, folder: Path) -> bool:
    """As `val_labels`, or `cam1_ann` beside `cam1`, but not another project's `cats_labelled`."""
    words = roots.words_in(re.sub("ground.?truth", "gt", folder.name, flags=re.IGNORECASE))
    own = roots.words_in(images.name)
    others = [word for word in words if not (LABELS_NAME.match(word) or roots.split_in(word) or word in own)]
    return bool(LABELS_NAME.search(folder.name)) and not others


def _neighbours(top: Path, root: Path, folders: Folders) -> list[Path]:
    return [top / name for name in folders[top].folders if not root.is_relative_to(top / name)]
