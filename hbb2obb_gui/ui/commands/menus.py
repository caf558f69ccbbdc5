"""Build the menu bar and the toolbar from the table of commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher
from hbb2obb_gui.ui.commands.table import COMMANDS, MENUS, TOOLBAR, Trait
from hbb2obb_gui.ui.style import icons
from hbb2obb_gui.ui.style.theme import THEMES, colours
from hbb2obb_gui.ui.widgets import named, without_mnemonics

_WORDS = {name: words for group in TOOLBAR for name, words in group.items()}


def build_menus(
    window: QMainWindow, dispatcher: Dispatcher, preferences: Preferences, open_folder: Callable[[Path], None]
) -> None:
    bar = named(window.menuBar(), "Menus")
    for title, commands in MENUS.items():
        menu = named(bar.addMenu(f"&{title}"), title)
        for command in commands:
            if Trait.NEW_SECTION in command.traits:
                menu.addSeparator()
            if Trait.NO_MENU not in command.traits:
                menu.addAction(dispatcher.actions[command.name])
            if command.name == "open":
                recent = named(menu.addMenu("Open recent"), "Recent datasets")
                recent.aboutToShow.connect(partial(_list_recent, recent, preferences, open_folder))
    themes = QActionGroup(window)
    for theme in THEMES:
        themes.addAction(dispatcher.actions[f"theme_{theme}"])
    _name_overflow_buttons(bar)


def build_toolbar(window: QMainWindow, dispatcher: Dispatcher) -> QToolBar:
    bar = named(QToolBar("Toolbar", window, movable=False), "Toolbar")
    bar.setObjectName("toolbar")
    bar.setIconSize(QSize(icons.SIZE, icons.SIZE))
    bar.toggleViewAction().setVisible(False)
    for group in TOOLBAR:
        if group is TOOLBAR[-1]:
            gap = QWidget()
            gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
            bar.addWidget(gap)
        elif group is not TOOLBAR[0]:
            bar.addSeparator()
        for name, words in group.items():
            action = dispatcher.actions[name]
            action.setIconText(words)
            action.setIconVisibleInMenu(False)
            bar.addAction(action)
            tool = bar.widgetForAction(action)
            assert isinstance(tool, QToolButton)
            tool.setAccessibleName(COMMANDS[name].title.removesuffix("…"))
            tool.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    _name_overflow_buttons(bar)
    window.addToolBar(bar)
    return bar


def fit_toolbar(bar: QToolBar, width: int) -> None:
    """Icons lose their words, from the right, until every button fits."""
    tools = [bar.widgetForAction(each) for each in bar.actions() if _WORDS.get(each.objectName())]
    worded = [tool for tool in tools if isinstance(tool, QToolButton)]
    for tool in worded:
        tool.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    while worded and bar.sizeHint().width() > width:
        worded.pop().setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)


def paint_icons(window: QMainWindow, dispatcher: Dispatcher) -> None:
    for name in _WORDS:
        dispatcher.actions[name].setIcon(icons.icon(name, colours().text, window.devicePixelRatioF()))


def _list_recent(menu: QMenu, preferences: Preferences, open_folder: Callable[[Path], None]) -> None:
    menu.clear()
    for folder in preferences.values.recent:
        menu.addAction(without_mnemonics(folder), partial(open_folder, Path(folder)))
    if not preferences.values.recent:
        menu.addAction("None yet").setEnabled(False)


def _name_overflow_buttons(bar: QWidget) -> None:
    for tool in bar.findChildren(QToolButton):
        tool.setAccessibleName(tool.accessibleName() or "More")
