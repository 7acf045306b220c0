"""Taking out of an object whatever may be a credential, and nothing that a status depends on."""

import re
from typing import Any

from swcctl.model.objects import REDACTED

_SECRET_WORDS = {"password", "passwd", "pass", "passphrase", "token", "secret", "credential", "key", "apikey"}
_SECRET_WORDS |= {"authorization", "cookie", "dsn"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OPAQUE_FIELDS = ("args", "command")
_PROSE_FIELDS = ("message", "lastError")
# Maps whose keys are names that people chose, and say nothing of what the values are.
_NAMED_MAPS = ("matchLabels", "matchExpressions", "selector", "taints", "urls")
_SECRET_TEXT = re.compile(r"PRIVATE KEY|kind\W{1,4}Secret\b|\bBearer \S")
_SECRET_FLAG = re.compile(r"((?:password|token|secret|key)\w*=)[^\s&]+", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
_BROKEN_USERINFO = re.compile(r"(?<=://)[^/\s]*:.*@")


def scrubbed(value: Any, name: str = "", *, bulk: bool = False) -> Any:
    """`name` is the field that holds `value`. With `bulk`, all of `data` goes, as a ConfigMap's must."""
    if isinstance(value, list):
        return [scrubbed(item, name) for item in value]
    if isinstance(value, dict):
        if bulk:
            value = value | {
                part: dict.fromkeys(value[part], REDACTED) if isinstance(value[part], dict) else REDACTED
                for part in value.keys() & {"data", "binaryData"}
            }
        # A variable or a header. A grant's claims look the same, and end up in tokens for all to read.
        if value.keys() >= {"name", "value"} and name != "claims":
            value = value | {"value": REDACTED}
        return {
            each: scrubbed(item, "" if name in _NAMED_MAPS and each not in _NAMED_MAPS else each)
            for each, item in value.items()
        }
    if value in ("", None) or isinstance(value, bool):
        return value
    if name in _OPAQUE_FIELDS or _sounds_secret(name):
        return REDACTED
    return _scrubbed_text(value, name) if isinstance(value, str) else value


def _sounds_secret(name: str) -> bool:
    words = [word.lower().removesuffix("s") for word in _WORD.findall(name)]
    names_something = words[-1:] in (["ref"], ["name"])
    return not names_something and any(word in _SECRET_WORDS or f"{word}s" in _SECRET_WORDS for word in words)


def _scrubbed_text(text: str, name: str) -> str:
    is_a_file = "\n" in text.strip() or text.lstrip().startswith('{"')
    if _SECRET_TEXT.search(text) or (is_a_file and name not in _PROSE_FIELDS):
        return REDACTED
    text = _BROKEN_USERINFO.sub("redacted:/@", _USERINFO.sub("", text))
    return _SECRET_FLAG.sub(rf"\1{REDACTED}", text)
