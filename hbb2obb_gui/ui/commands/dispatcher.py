"""Turn keys, menu entries and buttons into calls."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLineEdit,
    QMainWindow,
    QMenuBar,
    QPlainTextEdit,
    QWidget,
)

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.ui.commands.keymap import Keymap, shown_key
from hbb2obb_gui.ui.commands.table import COMMANDS, Command, Trait

Handlers = Mapping[str, Callable[..., object]]
Gate = Callable[[Command], bool]
_CONTROL = Qt.KeyboardModifier.ControlModifier
_REPEATING = Trait.REPEATS | Trait.HELD
_KEY_EVENTS = (QEvent.Type.KeyPress, QEvent.Type.KeyRelease, QEvent.Type.ShortcutOverride)


class Dispatcher(QObject):
    """Watches the widget that has the focus. Qt's shortcuts can't tell a held key, nor a key's position."""

    commanded = Signal()  # Before any command, whether by key, menu or button.
    refused = Signal(object)  # A ReviewError's message.

    def __init__(self, window: QMainWindow, keymap: Keymap) -> None:
        super().__init__(window)
        self._window, self.keymap = window, keymap
        self._always: Handlers = {}
        self._now: Handlers = {}
        self._may_run: Gate = lambda command: True
        self._held: tuple[str, Callable[..., object]] | None = None
        self.is_repeating = False  # The command that is running comes from a held key.
        self._released = 0, 0  # The last key that went up, and when.
        self._window_allows: Gate = lambda command: True
        self.actions = {name: self._action(command) for name, command in COMMANDS.items()}
        self.show_keys()
        window.installEventFilter(self)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._focus_moved)

    def set_window_handlers(self, handlers: Handlers, may_run: Gate) -> None:
        self._always, self._window_allows = handlers, may_run
        self.set_handlers({})

    def set_handlers(self, handlers: Handlers, may_run: Gate = lambda command: True) -> None:
        """What the commands do on the page now shown. The keys of all others pass through."""
        self._release_held_key()
        self._now, self._may_run = handlers, may_run
        for name, action in self.actions.items():
            action.setEnabled(name in handlers or name in self._always)

    def show_keys(self) -> None:
        for name, action in self.actions.items():
            keys = self.keymap.keys[name]
            action.setShortcuts([QKeySequence(key) for key in keys])
            action.setText(COMMANDS[name].title + (f"\t{shown_key(keys[0])}" if keys else ""))
            action.setToolTip(
                COMMANDS[name].title.removesuffix("…") + (f" ({shown_key(keys[0])})" if keys else "")
            )

    def run(self, name: str, *arguments: object) -> None:
        self.commanded.emit()
        handler = self._always.get(name) or self._now.get(name)
        if handler and self._window_allows(COMMANDS[name]) and self._may_run(COMMANDS[name]):
            self.guarded(handler, *arguments)
        elif self.actions[name].isCheckable():
            self.actions[name].setChecked(not arguments[0])

    def choices(self, *names: str) -> dict[str, Callable[[], None]]:
        """For buttons that run these commands: what each does, by its text."""
        return {COMMANDS[name].title: self.actions[name].trigger for name in names}

    def guarded(self, function: Callable[..., object], *arguments: object) -> None:
        try:
            function(*arguments)
        except ReviewError as error:
            self.refused.emit(error.message)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.WindowDeactivate:
            self._release_held_key()
        if kind not in _KEY_EVENTS or not isinstance(event, QKeyEvent):
            return False
        command = self.keymap.command_for(event)
        if kind == QEvent.Type.KeyRelease:
            self._released = event.key(), event.timestamp()
            if command and self._held and command.name == self._held[0] and not event.isAutoRepeat():
                self._release_held_key()
        if not command:
            return False
        is_text = event.text().isprintable() and event.text() and not event.modifiers() & _CONTROL
        if _takes_text(self._window.focusWidget()) and (is_text or Trait.WHILE_TYPING not in command.traits):
            if kind == QEvent.Type.ShortcutOverride:  # Keeps macOS's menu bar from taking the key first.
                event.accept()
                return True
            if kind != QEvent.Type.KeyPress:
                return False
            # A field passes Enter on after using it, and by then the focus may be back on the canvas.
            watched.event(event)
            event.accept()
            return True
        if not self._claims(command, event):
            return False
        event.accept()
        if kind == QEvent.Type.KeyPress and (command.traits & _REPEATING or not self._is_repeat(event)):
            if Trait.HELD in command.traits:
                self._held = command.name, self._now[command.name]  # Its release is never refused.
                self.run(command.name, True)
            else:
                self.is_repeating = self._is_repeat(event)
                self.actions[command.name].trigger()
                self.is_repeating = False
        return True

    def _is_repeat(self, press: QKeyEvent) -> bool:
        """On a busy X11 machine Qt fails to mark many repeats. They come at the very time of a release."""
        key, moment = self._released
        return press.isAutoRepeat() or (key == press.key() and moment > 0 and press.timestamp() - moment <= 1)

    def _claims(self, command: Command, event: QKeyEvent) -> bool:
        focus = self._window.focusWidget()
        if not self.actions[command.name].isEnabled() or isinstance(focus, QMenuBar):
            return False
        # Reached by Tab, a button has to be pressable.
        is_tabbed_to = isinstance(focus, QAbstractButton) and focus.focusPolicy() == Qt.FocusPolicy.TabFocus
        if is_tabbed_to and event.key() == Qt.Key.Key_Space:
            return False
        return Trait.ON_CANVAS not in command.traits or focus is None or focus.objectName() == "canvas"

    def _release_held_key(self) -> None:
        if self._held:
            (_, handler), self._held = self._held, None
            handler(False)

    def _focus_moved(self, old: QWidget | None, new: QWidget | None) -> None:
        if new is not None and new.window() is self._window:
            new.installEventFilter(self)  # Installing it again changes nothing.

    def _action(self, command: Command) -> QAction:
        action = QAction(command.title, self)
        action.setObjectName(command.name)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)  # For the menu to show, not to fire.
        action.setCheckable(Trait.TOGGLES in command.traits)
        action.triggered.connect(
            lambda: self.run(command.name, *([action.isChecked()] if action.isCheckable() else []))
        )
        return action


def _takes_text(widget: QWidget | None) -> bool:
    editable = isinstance(widget, QComboBox) and widget.isEditable()
    return editable or isinstance(widget, QLineEdit | QAbstractSpinBox | QPlainTextEdit)
