"""What the program tells its user: a cause, where it lies, and what to do about it.

A remedy names options and commands as data, because each front end has its own words for them: a flag on the
command line, a keyword in Python, a field and a button in the window.
"""

from collections.abc import Callable, Iterable

from msgspec import Struct

from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.words import command_line


class Option(Struct, frozen=True, tag=True):
    """An option by its keyword, such as `max_det`, with the value to give it, if the remedy has one."""

    name: str
    value: str = ""
    command: str = ""  # The command that takes it. Empty for an option of the review itself.


class Command(Struct, frozen=True, tag=True):
    """A command such as `restore`. With `arguments` it is a whole line to run, perhaps on another dataset."""

    name: str
    arguments: tuple[str | Option, ...] = ()


Wording = Callable[[Option | Command], str]


class Remedy(Struct, frozen=True):
    """A sentence with a `{}` for each of its parts. A name from the user's data is passed as a part too."""

    sentence: str
    parts: tuple[str | Option | Command, ...] = ()

    def worded(self, wording: Wording) -> str:
        return self.sentence.format(
            *(each if isinstance(each, str) else wording(each) for each in self.parts)
        )


def remedy(sentence: str, *parts: str | Option | Command) -> Remedy:
    """`remedy("Raise {}.", Option("max_det"))`"""
    return Remedy(sentence, parts)


class Place(Struct, frozen=True):
    file: str = ""
    line: int | None = None  # Counts from 1.

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


NOWHERE = Place()


class Message(str):
    """An error's content, a warning, or a problem in a file.

    It is a string, worded for a Python script, so plain text is a message too: one with no place and no
    remedy. Formatting it into a longer string loses the data: use `after` or `joined` for that.
    """

    __slots__ = ("remedy", "text", "where")
    text: str
    where: Place
    remedy: Remedy | None

    def __new__(cls, text: str, where: Place = NOWHERE, remedy: Remedy | None = None) -> "Message":
        self = super().__new__(cls, _sentence(text, where, remedy, as_keyword))
        self.text, self.where, self.remedy = text, where, remedy
        return self

    def __reduce__(self) -> tuple[type["Message"], "StoredMessage"]:
        return Message, self.fields

    @property
    def fields(self) -> "StoredMessage":
        """For storing it: `Message(*fields)` gives it back."""
        return str(self.text), self.where, self.remedy

    @property
    def controls(self) -> list[Option | Command]:
        """The options and commands that its remedy names."""
        return [each for each in self.remedy.parts if not isinstance(each, str)] if self.remedy else []

    def worded(self, wording: Wording) -> str:
        return _sentence(self.text, self.where, self.remedy, wording)

    def body(self, wording: Wording) -> str:
        """The text and the remedy, without the place."""
        return _sentence(self.text, NOWHERE, self.remedy, wording)

    def at(self, file: str, line: int | None = None) -> "Message":
        return Message(self.text, Place(file, line), self.remedy)

    def after(self, prefix: str) -> "Message":
        """With words in front, as in `message.after("Learning failed: ")`."""
        return Message(prefix + Message(self.text, self.where), remedy=self.remedy)


StoredMessage = tuple[str, Place, Remedy | None]


def advice(text: str, sentence: str, *parts: str | Option | Command) -> Message:
    """A message with a remedy: `advice("There are too many.", "Raise {}.", Option("max_det"))`."""
    return Message(text, remedy=Remedy(sentence, parts))


def as_message(text: str) -> Message:
    return text if isinstance(text, Message) else Message(text)


def joined(separator: str, texts: Iterable[str]) -> Message:
    """As `separator.join(texts)`, but it keeps all their remedies."""
    sentences, parts = [], list[str | Option | Command]()
    for each in map(as_message, texts):
        own = each.remedy or Remedy("")
        lead = _sentence(each.text, each.where, each.remedy and Remedy(""), as_keyword)
        sentences.append("{}" + own.sentence)
        parts += [lead, *own.parts]
    return Message("", remedy=Remedy(separator.join(sentences), tuple(parts)))


def _sentence(text: str, where: Place, remedy: Remedy | None, wording: Wording) -> str:
    if remedy:
        gap = " " if text and not text[-1].isspace() else ""
        text += gap + remedy.worded(wording)
    if where.file and not text.startswith(f"{where} "):
        return f"{where}: {text}"
    return text


def as_keyword(control: Option | Command) -> str:
    """The wording for Python, in backticks: `max_det`, or `model="none"`."""
    if isinstance(control, Command):
        return as_flag(control)
    return f'`{control.name}="{control.value}"`' if control.value else f"`{control.name}`"


def as_flag(control: Option | Command) -> str:
    """The wording for the command line and for the files that it writes: `--max_det`, or `--model none`."""
    if isinstance(control, Option):
        return f"--{control.name} {command_line([control.value])}" if control.value else f"--{control.name}"
    if control.arguments:
        words = (
            command_line([each]) if isinstance(each, str) else as_flag(each) for each in control.arguments
        )
        return " ".join([APP_NAME, control.name, *words])
    return f"`{APP_NAME} {control.name}`"


def with_flags(text: str) -> str:
    """The message as the command line words it."""
    return as_message(text).worded(as_flag)
