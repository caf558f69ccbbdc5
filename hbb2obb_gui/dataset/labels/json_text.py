"""JSON cut into pieces of text, so that an edit changes nothing else."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.labels.named import Source, editable_text, spelt
from hbb2obb_gui.dataset.labels.objects import FieldPath

ABSENT = object()  # Stands for a member that an object lacks, since None is JSON's null.
_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_DEEPEST = 100  # Comparing or writing a deeper value could exhaust Python's stack.
_JOINED_AT_ONCE = 2_000  # Other threads get their turn in between.


@dataclass
class JsonList:
    """A list's items as text, and what stands between them."""

    items: list[str] = field(default_factory=list)
    opening: str = ""
    gap: str = ""
    closing: str = ""
    odd_gaps: dict[int, str] = field(default_factory=dict)  # By the place of the item that follows.
    when_empty: str = ""

    def pieces(self, items: Sequence[str]) -> Iterator[str]:
        """The list's text with these items in place of its own. Empty items are left out."""
        lead = None
        for start in range(0, len(items), _JOINED_AT_ONCE):
            parts: list[str] = []
            for at, item in enumerate(items[start : start + _JOINED_AT_ONCE], start):
                if item:
                    parts += f"[{self.opening}" if lead is None else self.odd_gaps.get(at, self.gap), item
                    lead = at
            yield "".join(parts)
        yield f"[{self.when_empty}]" if lead is None else f"{self.closing}]"


class JsonText:
    """An object, some of whose lists are cut into items. `takers` get those items' values, by key."""

    def __init__(self, content: bytes, source: Source, takers: Mapping[str, Callable[[Any], object]]) -> None:
        text, self.encoding = editable_text(content, source)
        self.values: dict[str, Any] = {}  # The values of the keys that have no taker.
        self.lists: dict[str, JsonList] = {}
        self._between: list[str] = []
        self._escapes = text.isascii() or not self.encoding.is_unicode
        first = re.match(r'\s*\{(\r?\n)?([ \t]*)"[^"]*"\s*:( ?)', text)
        self._line_end, self._indent, self._space = first.groups("") if first else ("", "", " ")
        with json_faults(source.file):
            self._cut(text, source.file, takers)

    def to_bytes(self, items: Mapping[str, Sequence[str]]) -> bytes:
        """With these items in place of the lists' own."""
        pieces = [self.encoding.encode(self._between[0])]
        unmarked = self.encoding._replace(mark="")
        for (key, each), after in zip(self.lists.items(), self._between[1:], strict=True):
            pieces += map(unmarked.encode, (*each.pieces(items.get(key, each.items)), after))
        return b"".join(pieces)

    def dumps(self, value: object, key: str = "") -> str:
        """JSON in the file's layout, indented as an item of the list `key` if that is given."""
        own = self.lists.get(key, JsonList())
        is_spread = "\n" in own.opening and all("\n" in item for item in own.items[-1:])
        indent = self._indent if is_spread else None
        separators = ("," + self._space * (not is_spread), f":{self._space}")
        text = json.dumps(value, ensure_ascii=self._escapes, indent=indent, separators=separators)
        return text.replace("\n", own.opening)

    def _cut(self, text: str, file: str, takers: Mapping[str, Callable[[Any], object]]) -> None:
        done, at = 0, _skip(text, 0)
        if not text.startswith("{", at):
            _DECODER.raw_decode(text, at)
            return self._between.append(text)

        def value_at(key: str, start: int) -> int:
            nonlocal done
            if key in self.lists:
                raise InputError(f"{file} has “{key}” twice. Join the two lists.")
            if key not in takers or not text.startswith("[", start):
                self.values[key], end = _value_at(text, start)
                return end
            self._between.append(text[done:start])
            self.lists[key], done = self._list_at(text, start, takers[key])
            return done

        if (end := _skip(text, _read_members(text, at, value_at))) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
        self._between.append(text[done:])

    def _list_at(self, text: str, start: int, take: Callable[[Any], object]) -> tuple[JsonList, int]:
        at = end = _skip(text, start + 1)
        outer = self._line_end + self._indent
        found = JsonList(opening=outer + self._indent, closing=outer)
        if text.startswith("]", at):
            found.when_empty = text[start + 1 : at]
        else:
            found.opening = text[start + 1 : at]
            while True:
                value, end = _value_at(text, at)
                take(value)
                found.items.append(text[at:end])
                if not (comma := _COMMA.match(text, end)):
                    break
                found.gap, at = found.gap or comma[0], comma.end()
                if comma[0] != found.gap:
                    found.odd_gaps[len(found.items)] = comma[0]
            found.closing = text[end : (at := _skip(text, end))]
            if not text.startswith("]", at):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
        found.gap = found.gap or f",{found.opening or self._space}"
        return found, at + 1


@contextlib.contextmanager
def json_faults(file: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        place = f"{file}, line {error.lineno}, column {error.colno}"
        raise InputError(
            f"{place}: this is not valid JSON ({error.msg}). Mend it, or export it again."
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{file} is nested too deeply, or holds a huge number. Export it again.") from None


def _value_at(text: str, start: int) -> tuple[Any, int]:
    value, end = _DECODER.raw_decode(text, start)
    if end - start > _DEEPEST and text.count("{", start, end) + text.count("[", start, end) > _DEEPEST:
        level = [value]
        for _ in range(_DEEPEST):
            inner = (each.values() if isinstance(each, dict) else each for each in level)
            level = [each for items in inner for each in items if isinstance(each, dict | list)]
        if level:
            raise RecursionError
    return value, end


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _read_members(text: str, start: int, value_at: Callable[[str, int], int]) -> int:
    """Call `value_at` for each member of the object at `start`. Each gives the end of what it read."""
    at = _skip(text, start + 1)
    while not text.startswith("}", at):
        key, end = _DECODER.raw_decode(text, at)
        if not isinstance(key, str) or not (colon := _COLON.match(text, end)):
            raise json.JSONDecodeError("Expecting a key and a colon", text, at)
        at = _skip(text, value_at(key, colon.end()))
        if (comma := _COMMA.match(text, at)) and not text.startswith("}", comma.end()):
            at = comma.end()
        elif not text.startswith("}", at):
            raise json.JSONDecodeError("Expecting ',' and a key, or '}'", text, at)
    return at + 1


def _spans(text: str, start: int = 0) -> dict[str, tuple[int, int]]:
    """Where each value is in the object at `start`."""
    spans = {}

    def value_at(key: str, at: int) -> int:
        spans[key] = at, (end := _DECODER.raw_decode(text, at)[1])
        return end

    _read_members(text, _skip(text, start), value_at)
    return spans


def _span(text: str, path: Sequence[str], start: int = 0) -> tuple[int, int]:
    span = _spans(text, start)[path[0]]
    return _span(text, path[1:], span[0]) if path[1:] else span


def flattened(value: Mapping[str, Any], path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """The values that aren't empty, also those of inner objects."""
    for key, each in value.items():
        if isinstance(each, dict):
            yield from flattened(each, (*path, key))
        elif each not in (None, "", [], [[]]):
            yield (*path, key), each


def member_of(value: Any, path: FieldPath) -> Any:
    """ABSENT where there is none."""
    for key in path:
        value = value.get(key, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def with_member(text: str, path: FieldPath, value: Any) -> str:
    """The object `text` with one member set, in the layout of the others, or removed if it is ABSENT."""
    spans, key = _spans(text), path[0]
    start, end = spans.get(key, (0, 0))
    if key in spans and path[1:] and text[start] == "{":
        return text[:start] + with_member(text[start:end], path[1:], value) + text[end:]
    opening = text.index("{") + 1
    first = _skip(text, opening)
    if value is ABSENT:
        if key not in spans or path[1:]:
            return text
        if before := [each for _, each in spans.values() if each < start]:
            return text[: max(before)] + text[end:]
        comma = _COMMA.match(text, end)
        return text[:first] + text[comma.end() :] if comma else text[:opening] + text[_skip(text, end) :]
    for inner in reversed(path[1:]):
        value = {inner: value}
    lead, last = text[opening:first], max((each for _, each in spans.values()), default=opening)
    space = " " if not spans or text[min(spans.values())[0] - 1].isspace() else ""
    indent = None
    if "\n" in lead and (key not in spans or "\n" in text[start:end] or end - start <= 4):
        indent = lead.removeprefix(text[last : _skip(text, last)])
    comma_text = "," if indent is not None else f",{space}"
    spelling = json.dumps(
        value, ensure_ascii=text.isascii(), indent=indent, separators=(comma_text, f":{space}")
    )
    spelling = spelling.replace("\n", lead)
    if key in spans:
        return text[:start] + spelling + text[end:]
    gap = f",{lead or space}" if spans else ""
    return f"{text[:last]}{gap}{json.dumps(key, ensure_ascii=text.isascii())}:{space}{spelling}{text[last:]}"


def with_value(text: str, key: str, value: str) -> str:
    """`text` is an object that has the key, and `value` is JSON."""
    start, end = _span(text, [key])
    return text[:start] + value + text[end:]


def with_members(text: str, values: Mapping[FieldPath, Any]) -> str:
    """None removes a member."""
    for path, value in values.items():
        text = with_member(text, path, ABSENT if value is None else value)
    return text


def numbers_in(text: str, *path: str) -> list[str]:
    return _NUMBER.findall(text, *_span(text, path))


def with_numbers(text: str, numbers: Sequence[float], *path: str, decimals: int = 2) -> str:
    """Replace the numbers under `path` one for one, keeping their nesting and spacing."""
    (start, end), left = _span(text, path), iter(numbers)
    changed = _NUMBER.sub(lambda old: spelt(next(left), old[0], decimals), text[start:end])
    return text[:start] + changed + text[end:]


def blanked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The same keys with empty values. A number becomes None, since 0 would mean something."""
    return {
        key: type(value)() if isinstance(value, bool | str | list | dict) else None
        for key, value in fields.items()
    }
