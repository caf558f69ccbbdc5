"""Format 2's decisions as format 3's records: in the journal, in what `collect` keeps, and in packages.

Format 2 kept every record as a "decision" with a `subject`, and some as several. This module works on plain
JSON, so that it goes on writing the same when the record types change.
"""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

from hbb2obb_gui.core.files import bytes_hash

Fields = dict[str, Any]
FACTS = (
    *("kind", "weak", "labelled", "detected", "confidence", "iou", "shape_iou", "size", "aspect", "level"),
    *("margin", "crowding", "nesting", "rival", "support", "same_class_as_label", "same_class_as_detection"),
    *("other_boxes", "low_classes", "high_classes", "box_doubt", "detection_doubt", "fit_doubt"),
)
_TOPICS = {
    "decision": 1,
    "check_mark": 8,
    "left_out": 16,
    "kept_orphan": 32,
    "audit_draw": 64,
    "audited": 64,
    "dispute": 128,
    "orient_result": 256,
    "collected": 512,
}
_ANSWER_TOPIC, _FLAG_TOPIC = 2, 4
# By subject: the record's type, and the field that takes its note.
_MARKS = {
    "image": ("check_mark", "boxes_hash"),
    "left_out": ("left_out", "reason"),
    "orphan": ("kept_orphan", None),
    "audited": ("audited", None),
    "conversions": ("orient_result", "content"),
    "collected": ("collected", "content"),
}


def upgraded_package(manifest: Fields) -> Fields:
    if manifest["format"] != 1:
        return manifest
    images = {
        image: (digest, labels, _converted(decisions))
        for image, (digest, labels, decisions) in manifest["images"].items()
    }
    return {"has_image_entries": False} | manifest | {"format": 2, "images": images}


def upgrade_collected(splits: Fields) -> Fields:
    for split in splits.values():
        split["contributions"] = {name: _voice(*each) for name, each in split.pop("voices").items()}
        split["is_partly_applied"] = bool(split["contributions"])  # Format 2 joined only whole lines.
    return splits


def _converted(decisions: str) -> list[Fields]:
    return ImageRecords().change(json.loads(decisions), [])[0]


class ImageRecords:
    """Replays one image's changes.

    The old decisions that make up one record may be added and removed apart. So they are kept in groups,
    and a group is converted again whenever a change touches it. A record is known by its leading decision.
    """

    def __init__(self) -> None:
        self._groups = defaultdict[Hashable, list[Fields]](list)
        self._records = dict[Hashable, dict[str, Fields]]()  # By group and leading decision.
        self._answers = dict[Hashable, Fields]()  # The latest that each decision has had.
        self._replaced = defaultdict[Hashable, list[Fields]](list)  # By group: answers that were taken away.
        self._replaces = dict[Hashable, list[Any]]()  # By answer.

    def change(self, added: list[Fields], removed: list[Fields]) -> tuple[list[Fields], list[Fields]]:
        touched = list(dict.fromkeys(map(_group_of, (*removed, *added))))
        for each in removed:
            with suppress(ValueError):  # Another window may have removed it already.
                self._groups[_group_of(each)].remove(each)
        for each in added:
            self._groups[_group_of(each)].append(each)
        before = {key: each for group in touched for key, each in self._records.get(group, {}).items()}
        pairs = {group: self._paired(group) for group in touched}
        for group in touched:
            self._records[group] = {as_text(first): self._record(first, rest) for first, rest in pairs[group]}
        after = {key: each for group in touched for key, each in self._records[group].items()}
        new, old = list(map(as_text, added)), list(map(as_text, removed))
        named = {*new, *old}
        altered = [key for key in before if key in after and key not in named and before[key] != after[key]]
        return (
            [after[key] for key in (*altered, *new) if key in after],
            [before[key] for key in (*altered, *old) if key in before],
        )

    def _paired(self, group: Hashable) -> list[tuple[Fields, list[Fields]]]:
        """The group's leading decisions, each with the others that belong to its record."""
        members = self._groups[group]
        parts = ("answer", "sampled_box", "disputed_label", "version")
        leading = [each for each in members if each["subject"] not in parts]
        rest = [each for each in members if each["subject"] in parts]
        if not isinstance(group, tuple) or group[0] != "answered":
            return [(each, rest) for each in leading] or [(each, [each]) for each in rest if "answer" in each]
        by_box = defaultdict[str, list[Fields]](list)
        for answer in rest:
            by_box[as_text(answer["box"])].append(answer)
        answers = {
            at: same.pop(0) for at, each in enumerate(leading) if (same := by_box[as_text(each["box"])])
        }
        for answer in (each for same in by_box.values() for each in same):  # Accepting has moved the box.
            spare = [at for at in range(len(leading)) if at not in answers]
            distances = {at: math.dist(leading[at]["box"], answer["box"]) for at in spare}
            if distances:
                answers[min(distances, key=distances.__getitem__)] = answer
        pairs = []
        self._replaced.pop(group, None)
        for at, decision in enumerate(leading):
            key = group, as_text(decision["box"])
            if at in answers:
                self._answers[key] = answers[at]
            elif key in self._answers:
                self._replaced[group].append(self._answers[key])
            latest = answers.get(at) or self._answers.get(key)
            pairs.append((decision, [latest] if latest else []))
        return pairs

    def _record(self, old: Fields, rest: list[Fields]) -> Fields:
        subject, note = old["subject"], old.get("note", "")
        signature: Fields = {name: old[name] for name in ("author", "time") if name in old}
        if subject == "image" and not note:  # Of format 1. `format_3.stamp_check_marks` gives it a hash.
            return {"type": "check_mark", "boxes_hash": "", "covers_all": True}
        if subject in _MARKS:
            record_type, field = _MARKS[subject]
            return {"type": record_type, **({field: note} if field else {}), **signature}
        if subject == "sampled":
            draw, boxes = json.loads(note), [(each["class"], each["box"]) for each in rest]
            return {
                "type": "audit_draw",
                "seed": draw["seed"],
                "population": draw["images"],
                "boxes": boxes,
            } | signature
        if subject == "dispute":
            return _dispute(old, rest)
        record = _decision(old) | signature
        if rest:
            record["answer"] = self._answer(rest[0])
        elif "time" not in old and record["kind"] and record["verdict"] in ("accept", "reject"):
            # Format 1 kept no answers. This one counts as work, and is about no detector, so it teaches none.
            blank = {"was_error": False, "detector": "unknown", "facts": [0] * len(FACTS)}
            record["answer"] = {"box": old["box"], "class_id": old["class"]} | blank
        return record

    def _answer(self, old: Fields) -> Fields:
        fields, key = old["answer"], (old["answer"]["kind"], as_text(old["box"]), old.get("time"))
        if key not in self._replaces:
            self._replaces[key] = [
                (each.get("time", 0), each["box"])
                for answers in self._replaced.values()
                for each in answers
                if each["answer"]["kind"] == fields["kind"]
                and each is not old
                and _overlap(each["box"], old["box"])
            ]
        kept = ("was_error", "detector", "detected_class", "detected_box", "confidence")
        return {
            "box": old["box"],
            "class_id": old["class"],
            "facts": [fields["evidence"].get(name, 0) for name in FACTS],
            "replaces": self._replaces[key],
        } | {name: fields[name] for name in kept}


def _group_of(old: Fields) -> Hashable:
    subject = old["subject"]
    if subject in ("sampled", "sampled_box"):
        return ("audit",)
    if subject in ("dispute", "disputed_label", "version"):
        return "dispute", old.get("note", "").partition(" ")[0], as_text(old["box"])
    if subject not in _MARKS and old["verdict"] in ("accept", "reject") and "time" in old:
        kind = old["answer"]["kind"] if subject == "answer" else subject
        return "answered", kind, old["verdict"], old.get("author"), old["time"]
    return as_text(old)


def _decision(old: Fields) -> Fields:
    subject = old["subject"]
    record = {
        "type": "decision",
        "kind": subject,
        "verdict": old["verdict"],
        "box": old["box"],
        "class_id": old["class"],
    }
    if subject == "edited":
        record["kind"] = None
    elif subject == "covered":
        record |= {"kind": "extra", "verdict": "covered"}
    elif subject == "answer":
        record["kind"] = old["answer"]["kind"]
    if old.get("moved_to"):
        record["moved_to"] = old["moved_to"]
    if old.get("note") and old["verdict"] == "adjust":
        numbers = list(map(float, old["note"].split()))
        record["points"] = list(zip(numbers[::2], numbers[1::2], strict=True))
    elif old.get("note"):
        record["note"] = old["note"]
    return record


def _dispute(head: Fields, rest: list[Fields]) -> Fields:
    record = {"type": "dispute", "key": head.get("note", ""), "box": head["box"], "class_id": head["class"]}
    versions = dict[str, Fields]()
    for each in rest:
        line = each.get("note", "").partition(" ")[2]
        if each["subject"] == "disputed_label":
            record["line"] = line
        else:
            wanted = {"class_id": each["class"], "box": each.get("moved_to"), "line": line}
            versions.setdefault(as_text(wanted), wanted | {"names": []})["names"].append(
                each.get("author", "")
            )
    return record | {"versions": list(versions.values())}


def _voice(opinions: list[list[Any]], added: str, removed: str, *rest: Any) -> list[Any]:
    for number, opinion in enumerate(opinions):
        name, _, origin, line, _, *keys_and_tags = opinion
        if origin is None and line and not keys_and_tags:  # 1.1.0 gave an annotator's new objects no tags.
            opinion += [[], [f"{name} {bytes_hash(ascii((number, line)).encode())[:12]}"]]
    return [opinions, _converted(added), _converted(removed), *rest]


def topics_of(records: Iterable[Fields]) -> int:
    topics = 0
    for each in records:
        topics |= _TOPICS[each["type"]]
        if "answer" in each:
            topics |= _ANSWER_TOPIC
        if each.get("verdict") == "flag":
            topics |= _FLAG_TOPIC
    return topics


def _overlap(a: list[float], b: list[float]) -> bool:
    return abs(a[0] - b[0]) <= (a[2] + b[2]) / 2 + 1 and abs(a[1] - b[1]) <= (a[3] + b[3]) / 2 + 1


def as_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
