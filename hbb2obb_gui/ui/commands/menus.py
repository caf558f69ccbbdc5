"""Build the menu bar and the toolbar from the table of commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QActionGroup, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher
from hbb2obb_gui.ui.commands.table import COMMANDS, MENUS, TOOLBAR, Trait
from hbb2obb_gui.ui.style import THEMES, colours
from hbb2obb_gui.ui.widgets import named, without_mnemonics

_WORDS = {name: words for group in TOOLBAR for name, words in group.items()}
_ICON_SIZE = 18
_ICON_PATHS = {
    "open": "M2 14.5v-11h5l1.5 2H16v9z",
    "save": "M3 3h9.5L15 5.5V15H3zM6 3v3.5h5V3M6 15v-5h6v5",
    "undo": "M6.5 3.5 3 7l3.5 3.5M3 7h8a3.8 3.8 0 0 1 0 7.6H8",
    "redo": "M11.5 3.5 15 7l-3.5 3.5M15 7H7a3.8 3.8 0 0 0 0 7.6h3",
    "previous_image": "M11.5 3.5 6 9l5.5 5.5",
    "next_image": "M6.5 3.5 12 9l-5.5 5.5",
    "draw": "M9 13H2.5V3.5H14V8M13.5 10.5v6M10.5 13.5h6",
    "fit": "M2.5 6.5V3h4M11.5 3h4v3.5M15.5 11.5V15h-4M6.5 15h-4v-3.5",
    "follow": "M12.5 7.5a5 5 0 1 1-10 0 5 5 0 0 1 10 0M11.2 11.2l4.5 4.5M5.5 6h4v3h-4z",
    "hide_panels": "M2 3.5h14v11H2zM5.5 3.5v11M12.5 3.5v11",
    "likely": "M3 4h12M3 9h8M3 14h4",
    "gallery": "M3 3h4.7v4.7H3zM10.3 3H15v4.7h-4.7zM3 10.3h4.7V15H3zM10.3 10.3H15V15h-4.7z",
    "statistics": "M2.5 15.5h13M4.5 13V9M9 13V3M13.5 13V6.5",
    "inspector": "M2.5 3h9v8.5h-9zM6.5 6.5h9V15h-9z",
    "model": "M2.5 5h13M2.5 13h13M6.5 2.5v5M11.5 10.5v5",
    "help": "M1.5 4.5h15v9h-15zM4.5 7.5h.1M7.5 7.5h.1M10.5 7.5h.1M13.5 7.5h.1M6 10.7h6",
}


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
    bar.setIconSize(QSize(_ICON_SIZE, _ICON_SIZE))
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
        dispatcher.actions[name].setIcon(_icon(name, colours().text, window.devicePixelRatioF()))


def _list_recent(menu: QMenu, preferences: Preferences, open_folder: Callable[[Path], None]) -> None:
    menu.clear()
    for folder in preferences.values.recent:
        menu.addAction(without_mnemonics(folder), partial(open_folder, Path(folder)))
    if not preferences.values.recent:
        menu.addAction("None yet").setEnabled(False)


def _name_overflow_buttons(bar: QWidget) -> None:
    for tool in bar.findChildren(QToolButton):
        tool.setAccessibleName(tool.accessibleName() or "More")


def _icon(name: str, colour: str, ratio: float) -> QIcon:
    drawing = (
        f'<svg viewBox="0 0 {_ICON_SIZE} {_ICON_SIZE}"><path d="{_ICON_PATHS[name]}" fill="none" '
        f'stroke="{colour}" stroke-width="1.4" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    side = round(_ICON_SIZE * max(ratio, 2))
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(drawing.encode())).render(painter)
    return QIcon(pixmap)
