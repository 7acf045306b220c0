import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from swcctl.render.inert import inert


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_no_control_character_is_left(text):
    assert not [each for each in inert(text) if unicodedata.category(each) == "Cc" or each == "\u202e"]


def test_ordinary_text_is_unchanged():
    assert inert("café [red] 日本 100%") == "café [red] 日本 100%"
