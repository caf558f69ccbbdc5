import ast
import pickle
import re

import msgspec

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Message, Option, StoredMessage, advice, as_flag, joined, remedy
from tests.support import REPOSITORY

LIMIT = advice("too many {boxes}.", "Raise {} in {}.", Option("max_det"), "a{0}").at("a.txt", 3)


def test_each_front_end_words_the_remedy_and_the_users_text_stays_whole():
    assert LIMIT == "a.txt, line 3: too many {boxes}. Raise `max_det` in a{0}."
    assert LIMIT.worded(as_flag) == "a.txt, line 3: too many {boxes}. Raise --max_det in a{0}."


def test_a_remedy_outlasts_wrapping_and_joining():
    whole = joined("\n", ["Plain {}.", LIMIT.after("In "), advice("", "Or run {}.", Command("learn"))])
    assert whole.worded(as_flag) == f"Plain {{}}.\nIn {LIMIT.worded(as_flag)}\nOr run `hbb2obb-review learn`."
    assert whole.controls == [Option("max_det"), Command("learn")]


def test_a_remedy_crosses_a_process_and_is_stored():
    error = pickle.loads(pickle.dumps(InputError("No model.", remedy("Give {}.", Option("model", "none")))))
    assert str(error) == 'No model. Give `model="none"`.'
    assert error.message.worded(as_flag) == "No model. Give --model none."
    stored = Message(*msgspec.json.decode(msgspec.json.encode(LIMIT.fields), type=StoredMessage))
    assert (stored.where, stored.controls) == (LIMIT.where, LIMIT.controls)


def test_only_the_command_line_writes_a_flag_or_a_command():
    package, typed = REPOSITORY / "hbb2obb_gui", re.compile(r"(?<![\w-])--[a-z{]|hbb2obb-review [a-z]|`[a-z]")
    allowed = ("cli/", "core/messages.py", "ui/platform.py")  # The last speaks where there is no display.
    found = []
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8")
        if typed.search(source) and not path.relative_to(package).as_posix().startswith(allowed):
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = [
                node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
            ]
            # A text that ends in "--" is the start of an f-string such as f"--{name}".
            found += [
                text
                for text in texts
                if isinstance(text, str) and (typed.search(text) or text.endswith(" --"))
            ]
    assert found == []
