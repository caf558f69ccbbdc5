"""Where a message names a command-line option, the window has plain words and a button that does the job."""

import ast
import itertools
import re

import pytest
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from hbb2obb_gui.detector.weights import find
from hbb2obb_gui.tasks.exchange.staging import Summary
from hbb2obb_gui.tasks.orient.models import model_for
from hbb2obb_gui.ui.commands.table import COMMANDS
from hbb2obb_gui.ui.cures import CURE_BUTTONS, PHRASES, for_window
from hbb2obb_gui.ui.shell.banners import Banners
from scripts.demo.dataset import make_demo_dataset
from tests.every_kind import A_LINES, A
from tests.support import NEEDS_TORCH, REPOSITORY, snapshot, write_files

OPTION = re.compile(r"(?<![\w-])--[a-z]|hbb2obb-review [a-z]|`[a-z][^`]*`")
# Messages that only a command or a script can cause, by their file or by a part of their text.
NOT_IN_THE_WINDOW = (
    "api/",
    "cli/",
    "ui/platform.py",  # There is no display.
    "detector/rows.py",  # Checks the arrays that a script passes.
    "review/prediction_folder.py",  # For `detect`.
    "rewrite/remap/spec.py",  # The window's map is a table,
    "--drop_unlisted to delete",  # and has every class.
    "There is no restore point",  # The window lists them.
    "--precision is a number",  # The argument parser has refused it.
)
HAS_ITS_OWN_BUTTON = re.compile("--appearance downloads it|unless you give --unlabelled")


def texts_of(node, values):
    """Every text that an expression can give, with X for what only the running program knows."""

    def joined(parts, glue=""):
        return [glue.join(each) for each in itertools.product(*(texts_of(part, values) for part in parts))]

    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(parts):
            return joined(parts)
        case ast.Call(ast.Name("command_line"), [ast.List(words)]):
            return joined(words, " ")
        case ast.IfExp(_, one, other):
            return texts_of(one, values) + texts_of(other, values)
        case ast.FormattedValue(inner) | ast.BinOp(inner, ast.Mult()):
            return texts_of(inner, values)
        case ast.Call(ast.Attribute(_, "join"), [ast.GeneratorExp(inner)]):
            return texts_of(inner, values)
        case ast.Name(name) if name in values:
            others = {key: value for key, value in values.items() if key != name}
            return [text for value in values[name] for text in texts_of(value, others)]
    return ["X"]


def values_in(nodes):
    values = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value):
                values.setdefault(name, []).append(value)
            case ast.For(ast.Name(name), ast.Tuple(items)):
                values.setdefault(name, []).extend(items)
    return values


def messages_in(source):
    """Whole messages that name an option, without the parts that they are put together from."""
    module, found = ast.parse(source), set()
    for scope in (each for top in module.body for each in (top.body if type(top) is ast.ClassDef else [top])):
        nodes = list(ast.walk(scope))
        values = values_in(module.body) | values_in(nodes)
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings = {node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr)} - docstrings
        found |= {text for node in strings for text in texts_of(node, values)}
    found = set(filter(OPTION.search, found))
    return sorted(text for text in found if not any(text in other for other in found - {text}))


@pytest.fixture(scope="module")
def messages():
    package = REPOSITORY / "hbb2obb_gui"
    return [
        message
        for path in package.rglob("*.py")
        if (file := path.relative_to(package).as_posix()) != "ui/cures.py"
        if not file.startswith(NOT_IN_THE_WINDOW)
        for message in messages_in(path.read_text("utf-8"))
        if not any(part in message for part in NOT_IN_THE_WINDOW if "/" not in part)
    ]


def test_no_message_reaches_a_banner_with_an_option_or_without_a_button(qtbot, messages):
    qtbot.addWidget(banners := Banners())
    faults = []
    for message in messages:
        banners.post("topic", message)
        notice = banners.notices["topic"]
        if OPTION.search(notice.text) or not (notice.choices or HAS_ITS_OWN_BUTTON.search(message)):
            faults.append(notice.text)
    assert faults == []


def test_every_phrase_is_in_use_and_every_button_is_a_command(messages):
    phrases = [phrase.removesuffix("…") for group in PHRASES.values() for phrase in group]
    assert [phrase for phrase in phrases if not any(phrase in message for message in messages)] == []
    assert {cure for cures in PHRASES for cure in cures} == CURE_BUTTONS.keys() <= COMMANDS.keys()


@pytest.mark.parametrize("name", ["a--fast.jpg", "runs --model 2/a.jpg", "--hbb_dir", "`restore`.png"])
def test_a_users_name_stays_whole(name):
    assert for_window(f"{name} can't be read.") == (f"{name} can't be read.", ())
    assert (
        for_window(f"{name}: too many. Raise --max_det.").text
        == f"{name}: too many. Raise “Most detections”."
    )


def reopened(me, act):
    before = me.window.workspace
    act()
    me.until(lambda: me.window.workspace not in (before, None))
    me.wait_until_ready()
    me.activate()


def test_an_encoding_is_chosen_remembered_and_forgotten(launch, data):
    (data / "classes.txt").write_bytes("café\nbus\ntruck\n".encode("cp1252"))
    me = launch(data, "--model", "none")
    assert "choose another encoding" in me.banners
    me.push("Dataset options")
    dialog = me.dialog()
    dialog.fields["encoding"].setCurrentText("Cyrillic (cp1251)")
    reopened(me, lambda: me.push("Open it again", dialog))
    assert me.controller.session.dataset.names.by_id[0] == "cafй" and "encoding" not in me.banners
    me.quit()

    me = launch(data)
    me.menu("dataset_options")
    dialog = me.dialog()
    assert dialog.fields["encoding"].currentData() == "cp1251"
    dialog.fields["encoding"].setCurrentIndex(0)
    reopened(me, dialog.accept)
    assert "choose another encoding" in me.banners


def test_a_names_file_and_classes_to_ignore_are_chosen_and_edits_are_saved_first(launch, data):
    write_files(data, {"classes.yaml": "[van, tram, lorry]", "more/mine.txt": "cat\ndog\ncrowd\n"})
    me = launch(data, "--model", "none")
    me.press("Del")
    me.push("Dataset options")
    dialog = me.dialog()
    dialog.fields["map_path"].field.setText(str(data / "more/mine.txt"))
    dialog.fields["ignore_classes"].setText("crowd")
    reopened(me, dialog.accept)
    session = me.controller.session
    assert session.settings.ignored_among(session.dataset.names.by_id) == {2}
    assert "names come from more/mine.txt" in me.banners and len(me.lines) == len(A_LINES) - 1


def test_the_units_are_set_from_the_list_of_problems(launch, data):
    write_files(data, {"labels_hbb/c.txt": "0 0.5 0.5 0.9 0.9\n"})
    me = launch(data, "--model", "none")
    me.menu("problems")
    problems = me.dialog()
    assert any(text.endswith("set the units") for text in problems.list.model().stringList())
    me.push("Dataset options", problems)
    dialog = me.dialog()
    dialog.fields["units"].setCurrentText("Pixels")
    reopened(me, dialog.accept)
    assert not any("misread" in str(problem) for _, problem in me.index.problems())


def test_the_button_works_when_opening_has_failed(launch, data):
    write_files(data, {"mine/a.txt": A_LINES[0]})
    me = launch("--hbb_dir", data / "classes.txt")
    me.window.opener.open_folder(data)
    me.until(lambda: "The labels must be a folder" in me.banners)
    me.push("Dataset options")
    dialog = me.dialog()
    assert (me.window.workspace, dialog.fields["data"].path()) == (None, data)
    dialog.fields["hbb_dir"].field.setText(str(data / "mine"))
    reopened(me, dialog.accept)
    assert me.lines == A_LINES[:1]


def test_undoing_a_remap_says_what_else_goes_back_and_can_be_undone_too(launch, data):
    me = launch(data, "--model", "none", "--ignore_classes", "truck")
    before = snapshot(data)
    me.menu("remap")
    dialog = me.dialog()
    me.until(lambda: "Reading" not in dialog.preview.toPlainText())
    dialog.table.fill({0: 1, 1: 0})
    me.until(dialog.apply.isEnabled)
    reopened(me, lambda: me.push("Remap", dialog))
    assert "hbb2obb-review" not in me.banners and (data / "labels_hbb/b.txt").read_text()[0] == "1"
    me.press("Del")
    me.push("Undo it")
    dialog, edited = me.dialog(), snapshot(data)
    assert "every edit and decision made since" in dialog.summary.text() and "Remap" in dialog.summary.text()
    reopened(me, lambda: me.push("Restore", dialog))
    assert snapshot(data) == before and "".join(me.lines) == A
    me.push("Undo it")
    reopened(me, lambda: me.push("Restore", me.dialog()))
    assert snapshot(data) == edited


@pytest.fixture
def downloads(monkeypatch):
    asked = []

    def refuse(source, target, progress):
        asked.append(source.name)
        raise find.Unreachable(f"Can't download {source.origin}: there is no network.")

    monkeypatch.setattr(find, "download", refuse)
    monkeypatch.setattr(find, "cached_hub_file", lambda source: None)
    return asked


@pytest.mark.parametrize(
    ("purpose", "label", "file"),
    [
        ("Everyday objects", "yolov8s once: 23 MB, AGPL-3.0", "yolov8s.pt"),
        ("Traffic seen from a drone", "geotrax once: about 23 MB", "geotrax_hbb_yolov8s_1920_v1.pt"),
    ],
)
def test_only_a_button_that_names_the_download_makes_it(launch, data, downloads, purpose, label, file):
    me = launch(data)
    assert "geotrax" not in me.banners
    me.press("F5")
    dialog = me.dialog()
    me.push("Detect", dialog)
    assert "Choose what the model is for" in dialog.error.text() and not downloads
    dialog.reject()
    me.push(purpose)
    me.push(f"Detect (downloads {label}", me.dialog())
    me.until(lambda: "or choose a weights file" in me.banners)
    assert downloads == [file]


@NEEDS_TORCH
def test_the_default_model_says_what_it_is_for_and_the_limit_is_raised(launch, tmp_path):
    demo = make_demo_dataset(tmp_path / "demo", images=1)
    write_files(tmp_path, {"models/geotrax_hbb_yolov8s_1920_v1.pt": demo.weights.read_bytes()})
    me = launch(demo.root, "--imgsz", demo.imgsz, "--runtime", "torch", "--max_det", 5)
    assert "geotrax is used, which is for traffic seen from a drone" in me.banners
    me.until(lambda: "Raise “Most detections”" in me.banners)
    me.push("Model and settings")
    dialog = me.dialog()
    dialog.fields["max_det"].setValue(500)
    dialog.accept()
    me.until(lambda: me.legend.get("matched", 0) > 5 and "Most detections" not in me.banners)


def test_a_failure_of_learning_leads_to_its_own_dialog(launch, data):
    me = launch(data, "--model", "none")
    me.menu("learn")
    me.dialog().fields["model"].field.setText("nowhere/best.pt")
    me.push("Start", me.dialog())
    me.until(lambda: "Learning failed" in me.banners)
    assert list(me.window.banners.notices["learning"].choices) == ["Learn from these labels…"]


def test_a_folder_is_chosen_as_the_model_for_snapping(me, tmp_path):
    sam = write_files(
        tmp_path / "sam", {"config.json": '{"model_type": "sam"}', "model.safetensors": "weights"}
    )
    me.window.banners.announce("Go online, or run `orient --sam_model FOLDER` once.")
    me.push("Make oriented boxes")
    me.dialog().fields["sam_model"].field.setText(str(sam))
    me.push("Only snap", me.dialog())
    assert model_for(me.controller.session).name == str(sam.resolve()) and "Go online" not in me.banners


def test_the_model_dialog_offers_learning(me):
    me.menu("model")
    me.push("Learn from these labels", me.dialog())
    assert me.dialog().windowTitle() == "Learn from these labels"


def test_banners_fit_a_small_window_and_leave_room_for_the_image(launch, data):
    me = launch(data)
    banners = me.window.banners
    me.window.showNormal()
    me.window.resize(960, 510)
    for number in range(2):
        banners.post(str(number), f"{'A long story. ' * 20}Raise --max_det.", "info")
    while banners.notices:
        me.until(lambda: banners.width() == 960)
        QApplication.processEvents()
        assert 0 < banners.height() < 510 / 3 and me.window.size().toTuple() == (960, 510)
        for part in banners.findChildren(QPushButton) + banners.findChildren(QLabel):
            if part.isVisible():
                assert part.parentWidget().rect().contains(part.geometry())
                assert part.height() >= part.heightForWidth(part.width())
        banners.dismiss_first()
    assert banners.height() == 0


@pytest.mark.parametrize(
    "command",
    [
        *("dataset_options", "restore", "revert", "report", "problems", "import", "export", "merge", "split"),
        *("collect", "classes", "remap", "shortcuts", "audit", "model", "learn", "orient"),
    ],
)
def test_a_dialog_can_be_as_small_as_a_1080p_screen_at_200_percent(fonts, me, command):
    me.menu(command)
    dialog = me.dialog()
    if command in ("split", "collect"):
        dialog.show_outcome(
            Summary("", ["A warning."] * 50, [("Who", "Images")] * 50), "A long result. " * 12
        )
    least = dialog.minimumSizeHint().expandedTo(dialog.minimumSize())
    assert least.width() <= 960 and least.height() <= 480
    dialog.reject()
