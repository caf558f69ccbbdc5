"""An option is declared once, and the command line, the API and the dialogs agree on it."""

import json
from pathlib import Path

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.cli.main import COMMANDS, parse_command
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import options_of
from hbb2obb_gui.core.paths import config_dir
from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.detector.settings import DetectorSettings
from hbb2obb_gui.ui.dialogs.fields import Fields
from tests.support import write_files

CHOSEN = DetectorSettings(
    imgsz=320, iou=0.6, classes=(0, 2), tile=64, model_kwargs={"augment": True, "quantize": "fp16"}, fast=True
)


def test_flags_in_either_spelling_give_the_record():
    words = (
        "data --imgsz 320 --iou .6 --classes 0 2 --tile 64 --model-kwargs augment=true,quantize=fp16 --fast"
    )
    _, (_, request) = parse_command(["report", *words.split()])
    assert DetectorSettings(**request.detector) == CHOSEN
    _, (_, request) = parse_command(["report", "data", "--tile", "0", "--no-fast"])
    assert request.detector == {"tile": None, "fast": False}


def test_a_form_gives_back_the_values_that_it_was_given(qapp):
    for settings in (DetectorSettings(), CHOSEN):
        assert Fields(options_of(DetectorSettings), vars(settings)).record(DetectorSettings) == settings


def test_a_limit_is_the_same_everywhere(qapp, cli, tmp_path):
    reason = ": '16' is not a whole number of 32 or more."
    assert cli("report", tmp_path, "--tile", 16)[::2] == (2, f"hbb2obb-review: --tile{reason}\n")
    with pytest.raises(InputError, match=f"`tile`{reason}"):
        open_review(tmp_path, tile=16)
    with pytest.raises(InputError, match=f"“Tile size”{reason}"):
        Fields(options_of(DetectorSettings), {"tile": 16}).values()


@pytest.mark.parametrize("options", [{"fast": "no"}, {"hbb_dir": 3}, {"classes": ["car"]}, {"units": "feet"}])
def test_a_keyword_of_the_wrong_type_is_named(tmp_path, options):
    with pytest.raises(InputError, match=f"^`{next(iter(options))}`: "):
        open_review(tmp_path, **options)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("--model", ""), "The model's name is empty."),
        (("-m", "a.pt", "-k", "conf=high"), "a number, not 'high'."),
    ],
)
def test_an_unusable_model_or_argument_is_named(cli, data, words, reason):
    status, _, errors = cli("detect", data, *words)
    assert (status, reason in errors) == (2, True), errors


def test_a_tilde_is_the_home_folder_and_an_unknown_users_is_no_crash(cli, data):
    _, (_, options) = parse_command(["learn", "data", "--models_dir=~/weights"])
    assert options.models_dir == str(Path.home() / "weights")
    status, _, errors = cli("orient", data, "--sam_model", "~no-such-user")
    assert (status, "There is no model at" in errors) == (2, True), errors


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0 and COMMANDS[command][1] in " ".join(out.split())


def test_a_bad_preference_costs_no_other_and_unknown_ones_are_kept():
    stored = {"theme": "dark", "keys": {"accept": 5}, "of_a_later_release": 1}
    write_files(config_dir(), {"window.json": json.dumps(stored)})
    preferences = Preferences()
    assert (preferences.values.theme, preferences.values.keys) == ("dark", {})
    preferences.set(tags=False)
    assert json.loads((config_dir() / "window.json").read_bytes()) == stored | {"tags": False}
