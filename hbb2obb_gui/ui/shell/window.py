"""The main window: it opens and closes datasets, and runs the commands that need none."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QSplitter, QStackedWidget

from hbb2obb_gui import __version__
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher, Handlers
from hbb2obb_gui.ui.commands.keymap import Keymap
from hbb2obb_gui.ui.commands.menus import build_menus, build_toolbar, fit_toolbar, paint_icons
from hbb2obb_gui.ui.commands.table import Command, Trait
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.shell.help_overlay import HelpOverlay
from hbb2obb_gui.ui.shell.opener import Opened, Opener
from hbb2obb_gui.ui.shell.start_page import StartPage
from hbb2obb_gui.ui.shell.workspace import Workspace
from hbb2obb_gui.ui.style import THEMES, apply_theme
from hbb2obb_gui.ui.widgets import ask, column, holding, named, open_dialog

if TYPE_CHECKING:
    from hbb2obb_gui.ui.inspector.panel import InspectorPanel

LEAST_PAGE_HEIGHT = 200  # Banners take their room from the page, and never make the window higher.
FIRST_SIZE, TITLE_BAR = QSize(1600, 900), 30
_REMEMBERED_TOGGLES = "follow", "tags", "by_class"
_PANELS, _INSPECTOR_WIDTH = [215, 850, 300], 340


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.preferences = Preferences()
        self.workspace: Workspace | None = None
        self.inspector: InspectorPanel | None = None
        self._start_page: StartPage | None = None
        self.dispatcher = Dispatcher(self, Keymap(self.preferences.values.keys))
        self._set_theme(self.preferences.values.theme)
        self.banners, self._pages = Banners(), QStackedWidget()
        self.opener = Opener(self, self.dispatcher, self.banners, self._may_close_dataset)
        layout = column(self.banners, self._pages, spacing=0)
        layout.setStretch(1, 1)
        self._pages.setMinimumHeight(LEAST_PAGE_HEIGHT)
        self._splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        self._splitter.addWidget(holding(layout))
        self._splitter.setStretchFactor(0, 1)
        self.setCentralWidget(self._splitter)
        build_menus(self, self.dispatcher, self.preferences, self.opener.open_folder)
        self.toolbar = build_toolbar(self, self.dispatcher)
        named(self.statusBar(), "Status").setSizeGripEnabled(False)
        self.help = HelpOverlay(self, self.dispatcher.keymap)
        for name in _REMEMBERED_TOGGLES:
            self.dispatcher.actions[name].setChecked(getattr(self.preferences.values, name))
        self.dispatcher.set_window_handlers(self._handlers(), self._may_run)
        self.dispatcher.refused.connect(self._show_refusal)
        self.opener.opened.connect(self._show_dataset)
        self.banners.remedy_chosen.connect(self._apply_remedy)
        QApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)
        self.setAcceptDrops(True)
        if not self.restoreGeometry(QByteArray.fromHex(self.preferences.values.geometry.encode())):
            room = self.screen().availableSize() - QSize(0, TITLE_BAR)
            self.resize(room.boundedTo(FIRST_SIZE))
            if self.size() != FIRST_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def show_start_page(self) -> None:
        self._shut_workspace()
        if self._start_page is None:
            self._start_page = StartPage(self.dispatcher)
            self._start_page.recent_chosen.connect(self.opener.open_folder)
            self._pages.addWidget(self._start_page)
        self._start_page.show_recent(self.preferences.values.recent)
        self._show_title()

    def _show_dataset(self, opened: Opened) -> None:
        self._shut_workspace()
        self.opener.current = opened
        opened.show_notices_in(self.banners)
        if not opened.is_scratch:
            self.preferences.add_recent(str(opened.request.data.absolute()))
        workspace = self.workspace = Workspace(
            self._pages, opened, self.dispatcher, self.banners, self.opener
        )
        self._pages.addWidget(workspace)
        self._pages.setCurrentWidget(workspace)
        self.statusBar().addPermanentWidget(workspace.status, 1)
        workspace.page.setSizes(self.preferences.values.panels or _PANELS)
        workspace.controller.changed.connect(self._show_title)
        workspace.controller.changed.connect(self._feed_inspector)
        workspace.page.canvas.dragged.connect(self._feed_inspector)
        workspace.page.canvas.installEventFilter(self.dispatcher)
        workspace.page.show_panels()
        workspace.page.setFocus()
        self._show_title()

    def start_with_likeliest(self) -> None:
        """In the next dataset that opens."""
        likely = self.dispatcher.actions["likely"]
        self.opener.opened.connect(likely.trigger, Qt.ConnectionType.SingleShotConnection)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close_dataset():
            return event.ignore()
        toggles = {name: self.dispatcher.actions[name].isChecked() for name in _REMEMBERED_TOGGLES}
        self.preferences.set(geometry=bytes(self.saveGeometry().toHex().data()).decode(), **toggles)
        self.hide()
        self.opener.job.stop()
        self._shut_workspace()

    def resizeEvent(self, event: QResizeEvent) -> None:
        fit_toolbar(self.toolbar, self.width())
        self.help.resize(self.size())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_path(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _dropped_path(event):
            self.opener.open_folder(path)
        else:  # The program that it was dragged from may have quit meanwhile.
            self.banners.announce("The dropped folder didn't arrive. Drop it again, or use File → Open.")

    def _handlers(self) -> Handlers:
        return {
            "open": self.opener.choose_folder,
            "dataset_options": self.opener.edit_options,
            "demo": self.opener.open_demo,
            "import": self.opener.import_dataset,
            "merge": self.opener.merge_datasets,
            "close": self._close_dataset,
            "quit": self.close,
            "escape": self._escape,
            "shortcuts": self._edit_keys,
            "inspector": self._show_inspector,
            "help": self.help.toggle,
            "about": self._about,
            **{f"theme_{theme}": partial(self._choose_theme, theme) for theme in THEMES},
        }

    def _may_run(self, command: Command) -> bool:
        """Nothing is decided behind the help, which any other command closes."""
        if self.help.isHidden() or command.name in ("help", "escape"):
            return True
        self.help.hide()
        return Trait.ANYTIME in command.traits

    def _close_dataset(self) -> None:
        if self._may_close_dataset():
            self.show_start_page()

    def _may_close_dataset(self) -> bool:
        return self.workspace is None or self.workspace.may_close()

    def _shut_workspace(self) -> None:
        if workspace := self.workspace:
            self.workspace = self.opener.current = None
            if workspace.page.isVisibleTo(self) and workspace.page.images.isVisibleTo(self):
                self.preferences.set(panels=workspace.page.sizes())
            workspace.shut()
            self.statusBar().removeWidget(workspace.status)
            self._pages.removeWidget(workspace)
            workspace.status.deleteLater()
            workspace.deleteLater()
            self.dispatcher.set_handlers({})
            if self.inspector:
                self.inspector.show_live("No dataset is open.")
            for name in ("draw", "likely", "gallery", "statistics", "pause"):
                self.dispatcher.actions[name].setChecked(False)
        self.banners.freeze(False)
        self.banners.clear(*self.banners.notices)

    def _show_title(self) -> None:
        title = f"{self.workspace.title} – {APP_NAME}" if self.workspace else APP_NAME
        self.setWindowTitle(title.replace("[*]", "[*][*]"))  # Qt's own placeholder.

    def _show_refusal(self, text: str) -> None:
        if self.workspace and text == self.workspace.controller.cursor.compared.document.locked:
            self.workspace.controller.say("Nothing can be changed on this image")  # A banner says why.
        else:
            self.banners.announce(text)

    def _apply_remedy(self, command: str) -> None:
        """Where the dataset has failed to open, its options are the one way on."""
        actions = self.dispatcher.actions
        actions[command if actions[command].isEnabled() else "dataset_options"].trigger()

    def _escape(self) -> None:
        if not self.help.isHidden():
            self.help.hide()
        elif not (self.workspace and self.workspace.escape()):
            self.banners.dismiss_first()

    def _show_inspector(self, shown: bool) -> None:
        if self.inspector is None:
            from hbb2obb_gui.ui.inspector.panel import InspectorPanel

            self.inspector = InspectorPanel()
            self._splitter.addWidget(self.inspector)
            self._splitter.setSizes([self.width() - _INSPECTOR_WIDTH, _INSPECTOR_WIDTH])
        if self.workspace:
            self.workspace.page.show_panels()
            self.workspace.setFocus()
        self.inspector.setVisible(shown)
        self._feed_inspector()

    def _feed_inspector(self) -> None:
        if self.workspace and self.inspector and not self.inspector.isHidden():
            from hbb2obb_gui.ui.inspector.live import live_pair

            self.inspector.show_live(live_pair(self.workspace.controller, self.workspace.page.canvas))

    def _edit_keys(self) -> None:
        from hbb2obb_gui.ui.dialogs.shortcuts import ShortcutsDialog

        open_dialog(ShortcutsDialog(self, self.dispatcher.keymap)).chosen.connect(self._rebind)

    def _rebind(self, keys: dict[str, list[str]]) -> None:
        self.preferences.set(keys=keys)
        self.dispatcher.keymap.rebind(keys)
        self.dispatcher.show_keys()
        if self.workspace:
            self.workspace.controller.changed.emit()

    def _choose_theme(self, theme: str, checked: bool) -> None:
        self.preferences.set(theme=theme)
        self._set_theme(theme)

    def _follow_system_theme(self) -> None:
        self._set_theme(self.preferences.values.theme)

    def _set_theme(self, theme: str) -> None:
        theme = theme if theme in THEMES else "system"
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        apply_theme(application, theme)
        self.dispatcher.actions[f"theme_{theme}"].setChecked(True)
        paint_icons(self, self.dispatcher)

    def _about(self) -> None:
        text = f"{APP_NAME} {__version__}\n\nFree software, under the GNU AGPL, version 3 or later."
        ask(self, "About", text, ["Close"])


def _dropped_path(event: QDropEvent) -> Path | None:
    return next((Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()), None)
