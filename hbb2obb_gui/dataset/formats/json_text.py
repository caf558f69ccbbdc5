"""JSON whose lists are cut into the text of their items, so that an edit changes one item alone.

`json` reads every value and writes every changed item. Only the cutting is ours. Dumping a whole file would
respell what other tools wrote, such as pandas' `\\/`. One `loads` of a large file holds the GIL, and would
freeze the window. msgspec's `Raw` refuses the NaN that Python's `json` writes.
"""

import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.numbers import number, spelt
from hbb2obb_gui.dataset.labels.objects import FieldPath
from hbb2obb_gui.dataset.text import MEGABYTE, decode, excerpt

ABSENT = object()  # Stands for a member that an object lacks, since None is JSON's null.
_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
_LIST_START = re.compile(r'\[\s*[\[{"\d]')
_FIRST_KEY = re.compile(r'\s*\{(\s*)"[^"]*"\s*:( ?)')
_NEXT_KEY = re.compile(r',( ?)\s*"[^"]*"\s*:')
_DEEPEST = 100  # Comparing or writing a deeper value could exhaust Python's stack.
_JOINED_AT_ONCE = 2_000  # Other threads get their turn in between.
_SAMPLED_BYTES = 32_768


class JsonList(Struct):
    """A list's items as text, and what stands between them."""

    items: list[str] = []
    opening: str = ""
    gap: str = ""
    closing: str = ""
    odd_gaps: dict[int, str] = {}  # By the place of the item that follows.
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

    def __init__(
        self, content: bytes, name: str, codec: str | None, takers: Mapping[str, Callable[[Any], object]]
    ) -> None:
        text, self.encoding = decode(content, name, codec, guess=False)
        self.values: dict[str, Any] = {}  # The values of the keys that have no taker.
        self.lists: dict[str, JsonList] = {}
        self._between: list[str] = []
        self.is_list = text.startswith("[", _skip(text, 0))
        self.escapes = text.isascii() or not self.encoding.is_unicode  # Whether é is written as \u00e9.
        first = _FIRST_KEY.match(text)
        # The white space before the first key, and before that key's value.
        self._lead, self._space = first.groups() if first else ("", " ")
        self._indent = self._lead.lstrip("\r\n")
        with json_faults(name):
            self._cut(text, name, takers)

    def to_bytes(self, items: Mapping[str, Sequence[str]], added: Mapping[str, bool] = {}) -> bytes:
        """With these items in place of the lists' own. The `added` members come first."""
        members = (f'{self._lead}"{key}":{self._space}{json.dumps(value)},' for key, value in added.items())
        pieces = [self.encoding.encode(self._between[0].replace("{", "".join(("{", *members)), 1))]
        unmarked = self.encoding._replace(mark="")
        for (key, each), after in zip(self.lists.items(), self._between[1:], strict=True):
            pieces += map(unmarked.encode, (*each.pieces(items.get(key, each.items)), after))
        return b"".join(pieces)

    def new_item(self, value: object, key: str) -> str:
        """JSON in the file's layout, indented as an item of the list `key`."""
        own = self.lists[key]
        is_spread = "\n" in own.opening and all("\n" in item for item in own.items[-1:])
        comma, colon = "," if is_spread else f",{self._space}", f":{self._space}"
        indent = self._indent if is_spread else None
        text = json.dumps(value, ensure_ascii=self.escapes, indent=indent, separators=(comma, colon))
        return text.replace("\n", own.opening)

    def _cut(self, text: str, file: str, takers: Mapping[str, Callable[[Any], object]]) -> None:
        done, at = 0, _skip(text, 0)
        if not text.startswith("{", at):
            if (start := text.find("{", at)) > 0 and not _LIST_START.match(text, at):
                stray = excerpt(text[at:start].replace("\ufeff", "a byte-order mark "))
                raise InputError(f"{file} has stray text before its first “{{”: {stray}. Remove it.")
            _DECODER.raw_decode(text, at)
            self._between.append(text)
            return
        at = _skip(text, at + 1)
        while not text.startswith("}", at):
            key, end = _DECODER.raw_decode(text, at)
            colon = _COLON.match(text, end)
            if not isinstance(key, str) or not colon:
                raise json.JSONDecodeError("Expecting a key and a colon", text, at)
            if key in self.lists:
                raise InputError(f"{file} has “{key}” twice. Join the two lists.")
            if key in takers and text.startswith("[", colon.end()):
                self._between.append(text[done : colon.end()])
                self.lists[key], end = self._list_at(text, colon.end(), takers[key])
                done = end
            else:
                self.values[key], end = _value_at(text, colon.end())
            at, comma = _skip(text, end), _COMMA.match(text, end)
            if comma and not text.startswith("}", comma.end()):
                at = comma.end()
            elif not text.startswith("}", at):
                raise json.JSONDecodeError("Expecting ',' and a key, or '}'", text, at)
        if (end := _skip(text, at + 1)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
        self._between.append(text[done:])

    def _list_at(self, text: str, start: int, take: Callable[[Any], object]) -> tuple[JsonList, int]:
        at = end = _skip(text, start + 1)
        found = JsonList(opening=self._lead + self._indent, closing=self._lead)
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


def text_from(file: Path, key: re.Pattern[bytes], limit: int) -> bytes:
    """A sample like `head_and_tail`'s, from a key on that may be anywhere. Empty if it is nowhere."""
    with contextlib.suppress(OSError), file.open("rb") as stream:
        text = b""
        while file.stat().st_size <= limit and (piece := stream.read(MEGABYTE)):
            text = text[-_SAMPLED_BYTES:] + piece.replace(b"\0", b"")
            if found := key.search(text):
                text += stream.read(4 * _SAMPLED_BYTES).replace(b"\0", b"")
                return text[found.start() :][:_SAMPLED_BYTES]
    return b""


@contextlib.contextmanager
def json_faults(file: str, first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        place = f"{file}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(
            f"{place}: this is not valid JSON ({error.msg}). Mend it, or export it again."
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{file} is nested too deeply, or holds a huge number. Export it again.") from None


def document_in(content: bytes, file: str, codec: str | None) -> Any:
    """For files that are only read."""
    with json_faults(file):
        return json.loads(decode(content, file, codec, guess=False)[0])


def listed_objects(value: object) -> list[dict[str, Any]]:
    """The items that are objects, if the value is a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def object_in(line: str, file: str, line_number: int) -> dict[str, Any]:
    """For files with a JSON object on each line."""
    text = line.rstrip()
    with json_faults(file, line_number):
        value, end = _value_at(text, _skip(text, 0))
        if end < len(text) or not isinstance(value, dict):
            raise json.JSONDecodeError("Expecting one object on each line", text, end)
    return value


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


def dumps_like(value: object, old: str, escapes: bool | None = None) -> str:
    """JSON with the indentation, line ends and spaces of the object `old`, and its escaping unless given."""
    first, second = _FIRST_KEY.match(old), _NEXT_KEY.search(old)
    lead, space = first.groups() if first else ("", " ")
    inside, _, after = old.rpartition("}")
    closing = inside[len(inside.rstrip()) :]
    indent = lead.removeprefix(closing) if "\n" in lead and lead.startswith(closing or "}") else None
    comma = "," + (second[1] if second else space if indent is None else "")
    if escapes is None:
        escapes = old.isascii()
    text = json.dumps(
        value, ensure_ascii=escapes or "\\u" in old, indent=indent, separators=(comma, f":{space}")
    )
    return text.replace("\n", closing) + after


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
    """The object `text` with one member set, or removed if it is ABSENT."""
    parent = entry = json.loads(text)
    if repr(member_of(entry, path)) == repr(value):  # Unlike ==, this tells 1 from true.
        return text
    for key in path[:-1]:
        if not isinstance(parent.get(key), dict):
            parent[key] = {}
        parent = parent[key]
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return dumps_like(entry, text)


def with_members(text: str, values: Mapping[FieldPath, Any]) -> str:
    """None removes a member."""
    for path, value in values.items():
        text = with_member(text, path, ABSENT if value is None else value)
    return text


def with_numbers(old: Any, numbers: Sequence[float], decimals: int = 2) -> Any:
    """A value like `old`, whose numbers are replaced one for one. Lists keep their nesting."""
    left = iter(numbers)

    def replaced(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(replaced, value))
        if math.isnan(number(value)):
            return value
        text = spelt(next(left), str(value), decimals)
        return text if isinstance(value, str) else json.loads(text)

    return replaced(old)


def blanked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The same keys with empty values. A number becomes None, since 0 would mean something."""
    return {
        key: type(value)() if isinstance(value, bool | str | list | dict) else None
        for key, value in fields.items()
    }
