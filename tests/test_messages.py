import pickle

import msgspec

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Message, Option, StoredMessage, advice, as_flag, joined, remedy

LIMIT = advice("too many {boxes}.", "Raise {} in {}.", Option("max_det"), "a{0}").at("a.txt", 3)


def test_each_front_end_words_the_remedy_and_the_users_text_stays_whole():
    assert LIMIT == "a.txt, line 3: too many {boxes}. Raise max_det in a{0}."
    assert LIMIT.worded(as_flag) == "a.txt, line 3: too many {boxes}. Raise --max_det in a{0}."


def test_a_remedy_outlasts_wrapping_and_joining():
    whole = joined("\n", ["Plain {}.", LIMIT.after("In "), advice("", "Or run {}.", Command("learn"))])
    assert whole.worded(as_flag) == f"Plain {{}}.\nIn {LIMIT.worded(as_flag)}\nOr run `hbb2obb-review learn`."
    assert whole.controls == [Option("max_det"), Command("learn")]


def test_a_remedy_crosses_a_process_and_is_stored():
    error = pickle.loads(pickle.dumps(InputError("No model.", remedy("Give {}.", Option("model", "none")))))
    assert str(error) == 'No model. Give model="none".'
    assert error.message.worded(as_flag) == "No model. Give --model none."
    stored = Message(*msgspec.json.decode(msgspec.json.encode(LIMIT.fields), type=StoredMessage))
    assert (stored.where, stored.controls) == (LIMIT.where, LIMIT.controls)
