"""What the program tells its user: a cause, where it lies, and what to do about it.

A remedy names options and commands as data, because each front end has its own words for them: a flag on the
command line, a keyword in Python, a field and a button in the window.
"""

from collections.abc import Callable

from msgspec import Struct


class Option(Struct, frozen=True, tag=True):
    """An option by its keyword, such as `max_det`, with the value to give it, if the remedy has one."""

    name: str
    value: str = ""
    command: str = ""  # The command that takes it. Empty for an option of the review itself.


class Command(Struct, frozen=True, tag=True):
    """A command such as `restore`. `arguments` are as one would type them after its name."""

    name: str
    arguments: str = ""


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


class Message(Struct, frozen=True):
    """An error's content, a warning, or a problem in a file. `str` words it for a Python script."""

    text: str
    where: Place = Place()
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return self.worded(as_keyword)

    @property
    def controls(self) -> list[Option | Command]:
        """The options and commands that its remedy names."""
        return [each for each in self.remedy.parts if not isinstance(each, str)] if self.remedy else []

    def worded(self, wording: Wording) -> str:
        body, place = self.body(wording), str(self.where)
        return f"{place}: {body}" if place and not body.startswith(f"{place} ") else body

    def body(self, wording: Wording) -> str:
        """The text and the remedy, without the place."""
        if not self.remedy:
            return self.text
        gap = " " if self.text and not self.text[-1].isspace() else ""
        return self.text + gap + self.remedy.worded(wording)

    def at(self, file: str, line: int | None = None) -> "Message":
        return Message(self.text, Place(file, line), self.remedy)

    def after(self, prefix: str) -> "Message":
        """With words in front, as in `message.after("Learning failed: ")`. It keeps its remedy."""
        return Message(prefix + str(Message(self.text, self.where)), remedy=self.remedy)


Notify = Callable[[Message], None]


def as_keyword(control: Option | Command) -> str:
    """The wording for Python: `max_det`, or `model="none"`."""
    if isinstance(control, Command):
        return as_flag(control)
    return f'{control.name}="{control.value}"' if control.value else control.name


def as_flag(control: Option | Command) -> str:
    """The wording for the command line and for the files that it writes: `--max_det`, or `--model none`."""
    if isinstance(control, Option):
        return f"--{control.name} {control.value}".rstrip()
    return f"`{control.name} {control.arguments}`" if control.arguments else f"`{control.name}`"
