"""Numbers and lists, as messages put them."""

import sys
import time
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`counted(2, "box", "boxes")` is "2 boxes"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def span(low: int, high: int, noun: str) -> str:
    """`span(2, 9, "error")` is "2 to 9 errors"."""
    return counted(high, noun) if low == high else f"{low:,} to {high:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"


def command_line(words: Iterable[object]) -> str:
    """Quoted for this system's shell."""
    import shlex
    import subprocess

    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(list(map(str, words)))


def minute(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name can't act on a terminal or hide text."""
    return text if text.isprintable() else "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable() or character in "\u200c\u200d":  # Joiners are part of Persian and of emoji.
        return character
    return " " if character in "\t\xa0\u3000" else ascii(character)[1:-1]
