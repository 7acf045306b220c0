"""What a YAML scalar means to kubectl, which reads YAML 1.1 with Go's numbers and then turns it into JSON.

Each function raises ValueError for what kubectl refuses. No message quotes a value, which may be a secret.
"""

import base64
import math
import re
import struct
from contextlib import suppress
from decimal import Decimal

Scalar = str | int | float | bool | None

STANDARD = "tag:yaml.org,2002:"
_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (
        ("y yes true on", True),
        ("n no false off", False),
        ("~ null", None),
        (".inf +.inf", math.inf),
        ("-.inf", -math.inf),
    )
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= {"": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan}
_NUMERIC = (
    r"(?=[-+._]*+[0-9])[-+]?"
    r"(?:_*0_*(?:[xX][0-9a-fA-F_]+|[oO][0-7_]+|[bB][-+01_]+)|[0-9_]*+\.?[0-9_]*+(?:[eE][-+0-9_]+)?)"
)
MAY_NOT_BE_TEXT = re.compile(rf"(?:{'|'.join(map(re.escape, _WORDS))}|<<|{_NUMERIC})\Z")
FIRST_LETTERS = sorted({word[:1] for word in _WORDS} | set("<0123456789"))

_INT64, _UINT64 = range(-(2**63), 2**63), range(2**64)
_TYPES: dict[str, tuple[type, ...]] = {
    STANDARD + "null": (type(None),),
    STANDARD + "bool": (bool,),
    STANDARD + "int": (int,),
    STANDARD + "float": (int, float),
}
_TIMESTAMP = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")
_SURROGATE = re.compile("[\ud800-\udfff]")


def untagged(text: str) -> Scalar:
    """The value of text with no quotes and no tag, which MAY_NOT_BE_TEXT matches."""
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text[0] == "." else text.replace("_", "")
    with suppress(ValueError):
        if (whole := _integer(digits)) in _INT64 or (whole in _UINT64 and text[0] != "+"):
            return whole
    with suppress(ValueError):
        if math.isfinite(number := float(digits)):
            return number
    return text


def _integer(digits: str) -> int:
    if digits.startswith(("0b-", "0b+")) and digits[3:].isdecimal():
        return int(digits[2:], 2)
    unsigned = digits.lstrip("+-")
    return int(digits, 8 if unsigned[0] == "0" and unsigned.isdecimal() else 0)


def tagged(tag: str, text: str) -> Scalar:
    """The value of a tagged scalar. A tag that kubectl does not know leaves the text as it is."""
    if tag == STANDARD + "binary":
        try:
            data = base64.b64decode(re.sub("[\r\n]", "", text), validate=True)
        except ValueError:
            raise ValueError("a !!binary value is not base64") from None
        return well_formed(data.decode(errors="surrogateescape"))
    if tag in _TYPES:
        value = untagged(text) if text[:1] in FIRST_LETTERS and MAY_NOT_BE_TEXT.match(text) else text
        if type(value) in _TYPES[tag]:
            return float(value) if tag == STANDARD + "float" and isinstance(value, int) else value
    elif tag != STANDARD + "timestamp" or _TIMESTAMP.fullmatch(text):
        return text
    raise ValueError(f"a value does not fit its tag, !!{tag.removeprefix(STANDARD)}")


def well_formed(text: str) -> str:
    """The text with U+FFFD for each stray byte or half of a surrogate pair, as in Go's JSON."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_value(value: Scalar) -> Scalar:
    """The value after a round trip through JSON, where a number is an int64 if it can be, and otherwise a
    float.
    """
    if type(value) is float:
        if not math.isfinite(value):
            raise ValueError("JSON has no infinity and no NaN; quote the value to make it text")
        if value.is_integer() and (whole := int(Decimal(repr(value)))) in _INT64:
            return whole
    elif type(value) is int and value not in _INT64:
        return float(value)
    return value


def as_key(value: Scalar) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _float_key(value)
    if value is None or value not in _INT64:
        raise ValueError("a key is null, or too large a number; quote it to make it text")
    return str(value).lower()


def _float_key(number: float) -> str:
    """The fewest digits that name the same 32-bit float, with an exponent from a million up."""
    single = _single(number)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{places}e}" for places in range(9))
    shortest = next(each for each in spellings if _single(float(each)) == single)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
