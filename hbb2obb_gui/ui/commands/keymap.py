"""Which key runs which command, by the user's own bindings and on any keyboard layout."""

import sys
from collections.abc import Iterator, Mapping, Sequence

from PySide6.QtCore import QKeyCombination, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

from hbb2obb_gui.ui.commands.table import COMMANDS, MENUS, Command

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_MODIFIERS = (
    _Modifier.ShiftModifier | _Modifier.ControlModifier | _Modifier.AltModifier | _Modifier.MetaModifier
)
_SYNONYMS = {int(_Key.Key_Enter): int(_Key.Key_Return), int(_Key.Key_Backtab): int(_Key.Key_Tab)}
_SHOWN_AS = {"Return": "Enter", "Del": "Delete", "Left": "←", "Right": "→", "Up": "↑", "Down": "↓", "-": "−"}
_LAST_LATIN, _FIRST_SPECIAL = 0x24F, 0x0100_0000

# What a US keyboard has at each physical key: by PC scan code, and by macOS virtual key.
_PC_ROWS = {2: "1234567890-=", 16: "QWERTYUIOP[]", 30: "ASDFGHJKL;'`", 44: "ZXCVBNM,./"}
_PC_KEYS = {first + offset: key for first, row in _PC_ROWS.items() for offset, key in enumerate(row)}
_MAC_KEYS = dict(enumerate("ASDFHGZXCV§BQWERYT123465=97-80]OU[IP\rLJ'K;\\,/NM."))
_XKB_OFFSET = 8


class Keymap:
    def __init__(self, changed: Mapping[str, Sequence[str]]) -> None:
        self.rebind(changed)

    def rebind(self, changed: Mapping[str, Sequence[str]]) -> None:
        """`changed` holds the commands whose keys aren't the default. Those keys win over any default."""
        own = {name: tuple(map(canonical, keys)) for name, keys in changed.items() if name in COMMANDS}
        taken = {key for keys in own.values() for key in keys}
        self.keys = {
            name: own.get(name, tuple(key for key in map(canonical, command.keys) if key not in taken))
            for name, command in COMMANDS.items()
        }
        self._commands = {key: COMMANDS[name] for name, keys in self.keys.items() for key in keys if key}

    def command_for(self, event: QKeyEvent) -> Command | None:
        return next(filter(None, map(self._commands.get, spellings(event))), None)

    def shown(self, name: str) -> str:
        """The command's first key as a person would write it; its title where it has none."""
        return shown_key(self.keys[name][0]) if self.keys[name] else COMMANDS[name].title

    def help_lines(self) -> Iterator[tuple[str, list[str], str]]:
        """Menu, keys and what they do."""
        for menu, commands in MENUS.items():
            lines: dict[str, list[str]] = {}
            for command in commands:
                title = (command.family or command.title).removesuffix("…")
                lines.setdefault(title, []).extend(map(shown_key, self.keys[command.name]))
            yield from ((menu, _shortened(keys), title) for title, keys in lines.items() if keys)


def canonical(key: str) -> str:
    return QKeySequence(key).toString()


def shown_key(key: str) -> str:
    start, plus, last = key.rpartition("+")
    text = start + plus + _SHOWN_AS.get(last, last)
    return text.replace("Ctrl+", "⌘") if sys.platform == "darwin" else text


def spellings(event: QKeyEvent) -> Iterator[str]:
    """The key as typed, then as it may be meant."""
    key, modifiers = _SYNONYMS.get(event.key(), event.key()), event.modifiers() & _MODIFIERS
    if event.key() == _Key.Key_Backtab:
        modifiers |= _Modifier.ShiftModifier
    if (key == 0 or key == _Key.Key_unknown or _LAST_LATIN < key < _FIRST_SPECIAL) and (
        latin := _physical(event)
    ):
        key = ord(latin)
    yield QKeySequence(QKeyCombination(modifiers, _Key(key))).toString()
    if _Key.Key_Space < key < 0x7F and not chr(key).isalpha():  # Some layouts need Shift or AltGr to type it.
        if _Modifier.AltModifier in modifiers and _Modifier.ControlModifier in modifiers:
            modifiers = _Modifier.NoModifier
        yield QKeySequence(QKeyCombination(modifiers & ~_Modifier.ShiftModifier, _Key(key))).toString()


def _physical(event: QKeyEvent) -> str | None:
    if sys.platform == "darwin":
        return _MAC_KEYS.get(event.nativeVirtualKey())
    return _PC_KEYS.get(event.nativeScanCode() - (0 if sys.platform == "win32" else _XKB_OFFSET))


def _shortened(keys: list[str]) -> list[str]:
    for short, whole in (
        ("0–9", list("0123456789")),
        ("Alt+0–9", [f"Alt+{digit}" for digit in range(10)]),
        ("Arrows", list("←→↑↓")),
        ("Shift+arrows", [f"Shift+{arrow}" for arrow in "←→↑↓"]),
    ):
        if keys == whole:
            return [short]
    return keys
