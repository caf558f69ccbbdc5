"""A whole COCO file, cut into pieces of text, so that one image's annotations can be read or replaced."""

import copy
import json
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, OWN_ID
from hbb2obb_gui.dataset.formats.base import Context, ImageEntry, ImageFacts
from hbb2obb_gui.dataset.formats.coco.labels import (
    CocoLabels,
    Entry,
    is_region,
    line_of,
    name_and_annotation,
    part_of,
)
from hbb2obb_gui.dataset.formats.json_text import (
    JsonText,
    blanked,
    dumps_like,
    flattened,
    with_member,
    with_members,
)
from hbb2obb_gui.dataset.formats.numbers import stated_size
from hbb2obb_gui.dataset.formats.shared import Part, SharedFile, SharedFormat
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.objects import says_something

UNLABELLED = "unlabelled"  # Our own key in an image's entry: COCO can't tell "not seen" from "nothing here".
CROWDS = "iscrowd_marks_regions"  # Our own key at the top, where the annotations alone would mislead.
_OF_EVERY_IMAGE = ("id", "file_name", "width", "height", UNLABELLED)
_LISTS = {"images": "an id and a file_name", "annotations": "an image_id", "categories": "an id and a name"}


class Category(NamedTuple):
    place: int
    stated_id: object
    name: str  # A category without a name is called by its id.
    own_id: object = None
    is_named: bool = True


def coco_id(value: object) -> str:
    """3, 3.0 and " 3" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def skeleton_fields(skeleton: Skeleton) -> Entry:
    return {"keypoints": skeleton.written_names(), "skeleton": skeleton.edges}


class CocoFile(SharedFile):
    """A deleted annotation keeps its place, so that an undo puts it back there."""

    def __init__(
        self,
        format: SharedFormat,
        content: bytes,
        context: Context,
        take: Callable[[Any], object] | None = None,
    ) -> None:
        """`take` gets each annotation in place of this object, which then has none."""
        super().__init__(format, context)
        self.file = context.file
        self.images: dict[str, ImageEntry] = {}
        self._image_places: dict[str, int] = {}  # In the list of images.
        self.categories: dict[str, Category] = {}
        self._places: dict[str, list[int]] = {}  # By image id, its annotations' places in the list.
        self._ids: list[str | None] = []  # This and `_category_ids` have one item for each annotation.
        self._category_ids: list[str] = []
        self._keypoints: dict[str, int] = {}  # By category id: how many its objects have.
        self._former_names: dict[str, str] = {}  # Categories' present names, by those that they have had.
        self._next_id, self._seen = 1, dict[tuple[str, str], Any]()
        self._others: list[tuple[str, str]] = []  # The ids and names of other files' categories.
        self._counts = dict.fromkeys(_LISTS, 0)
        takers = {
            "images": self._take_image,
            "annotations": take or self._take_annotation,
            "categories": self._take_category,
        }
        self.text = JsonText(content, self.file, context.codec, takers)
        del self._seen
        if self.text.is_list:
            cure = remedy("Name the file that lists the images, and review with {}.", Option("predictions"))
            raise InputError(
                f"{self.file} is a list, like a detector's results, and not a COCO dataset.", cure
            )
        if key := next((key for key in _LISTS if self.text.values.get(key)), None):
            raise self._not_a_list(key)
        if "images" not in self.text.lists and not take:
            raise InputError(
                f"{self.file} is not a COCO dataset: it has no “images”. Name the annotations file."
            )
        self.items = {key: each.items for key, each in self.text.lists.items()}
        stated = self.text.values.get(CROWDS)
        self._has_only_crowds = CROWDS not in self.text.values and _are_all_crowds(self.items)
        self.crowds = stated if isinstance(stated, bool) else False if self._has_only_crowds else None
        if all(key.removeprefix("-").isdecimal() and len(key) < 30 for key in self.categories):
            self.categories = dict(sorted(self.categories.items(), key=lambda pair: int(pair[0])))

    @property
    def notices(self) -> list[str]:
        text = f"{self.file} marks every annotation as a crowd, so they are taken for single objects."
        cure = f'If they are regions to ignore, add "{CROWDS}": true at its top.'
        return [f"{text} {cure}"] if self._has_only_crowds else []

    @property
    def unlisted_images(self) -> list[str]:
        """The image ids that annotations use, but that the list of images lacks."""
        return [key for key in self._places if key not in self.images and self.lines(key)]

    def lines(self, image_id: str) -> list[str]:
        texts, named = self.items.get("annotations", []), self.categories.get
        return [
            line_of(category.name if (category := named(self._category_ids[at])) else None, texts[at])
            for at in self._places.get(image_id, ())
            if texts[at]
        ]

    def part(self, image_id: str) -> bytes | None:
        lines = self.lines(image_id)
        if not (lines or self.images[image_id].labelled):
            return None
        return part_of(lines, self._image_fields(image_id) or None, self.crowds)

    def annotated_images(self) -> Iterable[str]:
        return filter(self.images.__contains__, self._places)

    def class_names(self) -> list[str]:
        return [each.name for each in self.categories.values()]

    def declared_skeletons(self) -> list[tuple[str, Skeleton]]:
        found = [(each.name, self._skeleton_of(each)) for each in self.categories.values()]
        return [(name, skeleton) for name, skeleton in found if skeleton.names]

    @cached_property
    def skeletons(self) -> dict[str, Skeleton]:
        """A category that lists no keypoints has as many, unnamed, as its annotations have."""
        in_use = set(self._category_ids) if self._keypoints else set()
        return {
            class_name(category.name): self._skeleton_of(category).padded(self._keypoints.get(key, 0))
            for key, category in self.categories.items()
            if key in self._keypoints or key in in_use
        }

    def follow_renames(self, earlier: Self) -> None:
        """Note the categories that another program has renamed, since unsaved lines have their old names."""
        old, new = ({key: each.name for key, each in file.categories.items()} for file in (earlier, self))
        renamed = {
            old[key]: new[key]
            for key in old.keys() & new.keys()
            if old[key] not in new.values() and new[key] not in old.values()
        }
        former = {name: renamed.get(now, now) for name, now in earlier._former_names.items()} | renamed
        self._former_names = {name: now for name, now in former.items() if name not in new.values()}

    def with_skeletons(self, skeletons: Mapping[str, Skeleton]) -> Self:
        new = self._copy()
        texts = new.items["categories"]
        for category in self.categories.values():
            if category.name in skeletons and not self._skeleton_of(category).names:
                entry = json.loads(texts[category.place]) | skeleton_fields(skeletons[category.name])
                texts[category.place] = dumps_like(entry, texts[category.place])
        return new

    def names_in_use(self) -> list[str | None]:
        """Each annotation's category name."""
        named = {key: category.name for key, category in self.categories.items()}
        pairs = zip(self._category_ids, self.items.get("annotations", ()), strict=True)
        return [named.get(key) for key, text in pairs if text]

    def to_bytes(self) -> bytes:
        return self._bytes_with(self.items)

    def _bytes_with(self, items: Mapping[str, list[str]]) -> bytes:
        """No edit may turn objects into regions, or regions into objects."""
        would_turn = CROWDS not in self.text.values and _are_all_crowds(items) != self._has_only_crowds
        return self.text.to_bytes(items, {CROWDS: not self._has_only_crowds} if would_turn else {})

    def only(self, image_ids: Container[str | None]) -> bytes:
        """The file without its other images."""
        items = {key: list(each) for key, each in self.items.items()}
        for image_id, at in self._image_places.items():
            if image_id not in image_ids:
                items["images"][at] = ""
        for image_id, places in self._places.items():
            if image_id not in image_ids:
                for at in places:
                    items["annotations"][at] = ""
        return self._bytes_with(items)

    def with_parts(self, parts: Sequence[Part], others: Sequence[Self] = ()) -> tuple[Self, list[str]]:
        """A new category takes its id from `others`. An unlabelled image usually loses its entry."""
        new, ids = self._copy(), []
        new._others = [
            (key, class_name(each.name)) for other in others for key, each in other.categories.items()
        ]
        taken = {each for each, text in zip(self._ids, self.items["annotations"], strict=True) if text}
        for part in parts:
            if part.image_id is None and part.content is None:
                ids.append("")
                continue
            image_id = part.image_id or new._add_image(part.picture)
            labels = CocoLabels(part.content, self.context)
            new._put(image_id, labels.lines, taken)
            new._update_entry(image_id, labels.image, is_labelled=part.content is not None)
            ids.append(image_id)
        return new, ids

    def renamed(self, names: Mapping[int, str | None], context: Context) -> Self:
        """A category that gets a name in use is merged into that one."""
        ids = {class_name(name): context.classes.id_of(name) for name in self.class_names()}
        return self._renamed({name: names[class_id] for name, class_id in ids.items() if class_id in names})

    def _renamed(self, names: Mapping[str, str | None]) -> Self:
        new, merged_into = self._copy(), dict[str, Category | None]()
        stay = {class_name(c.name): c for c in self.categories.values() if class_name(c.name) not in names}
        for key, category in self.categories.items():
            if class_name(category.name) not in names:
                continue
            name, texts = names[class_name(category.name)], new.items["categories"]
            if name is None or class_name(name) in stay:
                merged_into[key], texts[category.place] = stay.get(class_name(name)), ""
            else:
                stay[class_name(name)] = category
                old = texts[category.place]
                texts[category.place] = dumps_like(json.loads(old) | {"name": name}, old, self.text.escapes)
        texts = new.items["annotations"]
        for at, key in enumerate(self._category_ids):
            if key in merged_into and texts[at]:
                successor = merged_into[key]
                texts[at] = with_member(texts[at], ("category_id",), successor.stated_id) if successor else ""
        return new

    def _copy(self) -> Self:
        if missing := [key for key in _LISTS if key not in self.items]:
            raise InputError(f"{self.file} has no list of “{missing[0]}”. Add an empty one.")
        new = copy.copy(self)
        new.items = {key: list(items) for key, items in self.items.items()}
        new.images, new.categories, new._places = dict(self.images), dict(self.categories), dict(self._places)
        new._image_places = dict(self._image_places)
        new._ids, new._category_ids = list(self._ids), list(self._category_ids)
        return new

    def _image_entry(self, image_id: str) -> Entry:
        return dict(json.loads(self.items["images"][self._image_places[image_id]]))

    def _image_fields(self, image_id: str) -> Entry:
        """Those of its entry that not every image has."""
        return {
            key: value for key, value in self._image_entry(image_id).items() if key not in _OF_EVERY_IMAGE
        }

    def _skeleton_of(self, category: Category) -> Skeleton:
        entry = json.loads(self.items["categories"][category.place])
        return Skeleton.of(entry.get("keypoints"), entry.get("skeleton"))

    def _update_entry(self, image_id: str, wanted: Entry | None, *, is_labelled: bool) -> None:
        """`wanted` are the entry's further fields. None leaves them as they are."""
        texts, at, fields = self.items["images"], self._image_places[image_id], self._image_fields(image_id)
        if wanted is not None and wanted != fields:
            old, new = dict(flattened(fields)), dict(flattened(wanted))
            changes = {path: new.get(path) for path in old | new if old.get(path) != new.get(path)}
            texts[at] = with_members(texts[at], changes)
        if UNLABELLED in json.loads(texts[at]) or (not is_labelled and says_something(fields)):
            texts[at] = with_member(texts[at], (UNLABELLED,), not is_labelled)
            self.images[image_id] = self.images[image_id]._replace(labelled=is_labelled)
        elif not is_labelled:
            texts[at] = ""
            del self.images[image_id], self._image_places[image_id]

    def _put(self, image_id: str, lines: Sequence[str], taken: set[str | None]) -> None:
        texts, places = self.items["annotations"], list(self._places.get(image_id, ()))
        free = {at: texts[at] for at in places}
        for at in places:
            if texts[at]:
                taken.discard(self._ids[at])
            texts[at] = ""
        unchanged = set(free.values())
        # The unchanged ones go first, so that one that comes back doesn't take the id that another has now.
        for name, text in sorted(map(name_and_annotation, lines), key=lambda pair: pair[1] not in unchanged):
            entry = json.loads(text)
            own_id = None if entry.get("id") is None else coco_id(entry["id"])
            same = [at for at in free if free[at] == text] or [
                at for at in free if own_id and self._ids[at] == own_id
            ]
            changes: Entry = {}
            if "id" in entry and not (same and free[same[0]]) and (own_id is None or own_id in taken):
                own_id, self._next_id = str(self._next_id), self._next_id + 1
                changes["id"] = self._as_stated(own_id, "annotations")
            if coco_id(entry.get("image_id")) != image_id:
                changes["image_id"] = self._image_entry(image_id)["id"]
            key = coco_id(entry.get("category_id"))
            if name is not None and (key not in self.categories or self.categories[key].name != name):
                key = self._category_called(name)
                changes["category_id"] = self.categories[key].stated_id
            if entry.get("image_id") is None:  # It is new, and takes the file's layout.
                text = self.text.new_item(entry | changes, "annotations")
            elif changes:
                text = dumps_like(entry | changes, text)
            if same:
                del free[at := same[0]]
            else:
                places.append(at := len(texts))
                for column in (texts, self._ids, self._category_ids):
                    column.append("")
            texts[at], self._ids[at], self._category_ids[at] = text, own_id, key
            taken.add(own_id)
            self._next_id = _next_free_id([own_id or ""], self._next_id)
        self._places[image_id] = places

    def _category_called(self, name: str) -> str:
        """Its id; it is added if new. Among namesakes the most used wins, as Roboflow's first is a dummy."""
        name = self._former_names.get(name, name)
        if keys := [
            key for key, each in self.categories.items() if class_name(each.name) == class_name(name)
        ]:
            return keys[0] if len(keys) == 1 else max(keys, key=self._category_ids.count)
        taken = {*self.categories, *self._category_ids}
        theirs = (
            key
            for key, other in self._others
            if other == class_name(name) and key not in taken and key.isdecimal()
        )
        key = next(theirs, None) or str(_next_free_id([*taken, *(key for key, _ in self._others)]))
        stated_id, place = self._append("categories", key, {"name": name})
        self.categories[key] = Category(place, stated_id, name)
        return key

    def _add_image(self, picture: ImageFacts | None) -> str:
        if not picture:
            raise InputError(f"An image that {self.file} is to list can't be read. Bring it back.")
        key = str(_next_free_id([*self.images, *self._places]))
        fields = {"file_name": picture.path, "width": picture.size[0], "height": picture.size[1]}
        self._image_places[key] = self._append("images", key, fields)[1]
        self.images[key] = ImageEntry(picture.path, picture.size)
        return key

    def _append(self, key: str, its_id: str, fields: dict[str, object]) -> tuple[object, int]:
        stated_id, items = self._as_stated(its_id, key), self.items[key]
        template = blanked(json.loads(next(filter(None, reversed(items)), "{}")))
        entry = {
            name: value for name, value in template.items() if value is not None or name in ("id", *fields)
        }
        items.append(self.text.new_item(entry | {"id": stated_id} | fields, key))
        return stated_id, len(items) - 1

    def _as_stated(self, new_id: str, key: str) -> str | int:
        """A string or a number, as the list's first id is."""
        first = json.loads(next(iter(self.text.lists[key].items), "{}"))
        return new_id if isinstance(first.get("id"), str) else int(new_id)

    def _take_annotation(self, entry: Any) -> None:
        if not isinstance(entry, dict):
            raise self._not_a_list("annotations")
        its_id = entry.get("id")
        if type(its_id) is int:
            self._next_id = max(self._next_id, its_id + 1)
        elif its_id is not None:
            self._next_id = _next_free_id([coco_id(its_id)], self._next_id)
        self._places.setdefault(coco_id(entry.get("image_id")), []).append(len(self._ids))
        self._ids.append(None if its_id is None else coco_id(its_id))
        self._category_ids.append(coco_id(entry.get("category_id")))
        if (keypoints := entry.get("keypoints")) and isinstance(keypoints, list):
            self._keypoints.setdefault(self._category_ids[-1], len(keypoints) // 3)

    def _take_image(self, entry: Any) -> None:
        key, place = self._identified("images", entry)
        stated = entry.get("file_name") or entry.get("coco_url")
        size = stated_size(entry.get("width"), entry.get("height"))
        labelled = entry.get(UNLABELLED) is not True
        self.images.setdefault(key, ImageEntry(stated if isinstance(stated, str) else None, size, labelled))
        self._image_places.setdefault(key, place)

    def _take_category(self, entry: Any) -> None:
        key, place = self._identified("categories", entry)
        is_named = bool(class_name(entry.get("name")))
        name = str(entry["name"]) if is_named else key
        self.categories.setdefault(key, Category(place, entry["id"], name, entry.get(OWN_ID), is_named))
        if (keypoints := entry.get("keypoints")) and isinstance(keypoints, list):
            self._keypoints[key] = len(keypoints)

    def _identified(self, key: str, entry: Any) -> tuple[str, int]:
        if not isinstance(entry, dict):
            raise self._not_a_list(key)
        self._counts[key] += 1
        if entry.get("id") is None:
            raise InputError(f"{self.file}: entry {self._counts[key]} of “{key}” has no id. Add it.")
        its_id = coco_id(entry["id"])
        if self._seen.setdefault((key, its_id), entry) != entry:
            raise InputError(f"{self.file}: two “{key}” have the id {its_id}. Give each its own.")
        return its_id, self._counts[key] - 1

    def _not_a_list(self, key: str) -> InputError:
        text = f"“{key}” must be a list of objects, each with {_LISTS[key]}"
        return InputError(f"{self.file}: {text}. Export the file again.")


def _are_all_crowds(items: Mapping[str, list[str]]) -> bool:
    """Then they are objects: nobody labels only regions to ignore."""
    has_regions = False
    for entry in map(json.loads, filter(None, items.get("annotations", ()))):
        if not says_something(entry.get(IS_CROWD)):
            return False
        has_regions |= is_region(entry)
    return has_regions


def _next_free_id(ids: Collection[str], least: int = 1) -> int:
    return max([least, *(int(each) + 1 for each in ids if each.isdecimal() and len(each) < 30)])
