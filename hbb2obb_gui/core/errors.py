"""What goes wrong, in words for the user. The window and the commands only choose how to show it."""

from hbb2obb_gui.core.messages import Message, Remedy, as_message


class ReviewError(Exception):
    """A failure whose message names the cause and the remedy. Commands exit 1."""

    def __init__(self, cause: str = "", remedy: Remedy | None = None) -> None:
        self.message = Message(cause, remedy=remedy) if remedy else as_message(cause)
        super().__init__(str(self.message))


class InputError(ReviewError, ValueError):
    """Bad usage or bad input. Commands exit 2."""


class Cancelled(Exception):
    """Raised inside long work once the user has asked it to stop."""


def reason_of(error: BaseException) -> str:
    """The cause alone, without the error number and path that an OSError prints."""
    return (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__


def message_of(error: BaseException) -> Message:
    """With its remedy, which `str(error)` would turn into plain text."""
    return error.message if isinstance(error, ReviewError) else Message(reason_of(error))
