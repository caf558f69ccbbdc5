"""How the reviewer tells its caller what has happened."""

import functools
from collections.abc import Callable
from enum import Flag, auto
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar


class Event(Flag):
    OPENED = auto()  # Another image is current.
    CHANGED = auto()  # Something on the current image looks different.
    FOCUSED = auto()  # The annotator went to a finding or a box, which must come into sight.
    COMMITTED = auto()  # A step was done, undone or redone.
    NOTE_WANTED = auto()  # A flag, or an image that was left out, waits for `finish_note`.
    QUEUE_ENTERED = auto()
    AUDITED = auto()  # No image of the sample is left.
    # Another program has replaced one of these:
    NAMES_REPLACED = auto()
    PREDICTIONS_REPLACED = auto()
    PICTURE_REPLACED = auto()
    STORE_REPLACED = auto()

    LISTED = auto()  # The index knows more images.
    INDEXED = auto()  # Its counts or its ranking have changed.


class Outcome(NamedTuple):
    events: Event = Event(0)
    messages: tuple[str, ...] = ()


class Overtaken(Exception):
    """Ends a call early: its key was meant for something that has just changed."""


class Recorder:
    def __init__(self) -> None:
        self._outcome, self._depth = Outcome(), 0

    def _note(self, events: Event) -> None:
        self._outcome = self._outcome._replace(events=self._outcome.events | events)

    def _say(self, message: str) -> None:
        self._outcome = self._outcome._replace(messages=(*self._outcome.messages, message))


_Self = TypeVar("_Self", bound=Recorder)
_Arguments = ParamSpec("_Arguments")


def reporting(
    method: Callable[Concatenate[_Self, _Arguments], None],
) -> Callable[Concatenate[_Self, _Arguments], Outcome]:
    """Make a method return the events and messages that it recorded. Only the outermost call does."""

    @functools.wraps(method)
    def run(self: _Self, /, *arguments: _Arguments.args, **named: _Arguments.kwargs) -> Outcome:
        self._depth += 1
        try:
            method(self, *arguments, **named)
        except Overtaken:
            if self._depth > 1:
                raise
        finally:
            self._depth -= 1
        if self._depth:
            return Outcome()
        outcome, self._outcome = self._outcome, Outcome()
        return outcome

    return run
