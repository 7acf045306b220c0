"""Masks whatever may be a credential in an object that a controller reads, and so is recorded whole."""

import re
from typing import Any

from swcctl.model.masking import masked, names_a_credential
from swcctl.model.objects import REDACTED, Json

# Fields that may hold anything, under any name.
_OPAQUE = re.compile(r"(?:^|[a-z](?=[A-Z])|[_-])(?i:arg[sv]|arguments|commands?|cmd|flags|env|envs|headers)$")
_VARIABLES = re.compile(r"(?i)var(?:iable)?s$")
_ANY_KEY = re.compile(r"(?<!topology)(?:Key|_KEY|[_.-]key)s?$")
_NAMES_AN_OBJECT = re.compile(r"name|namespace|kind|apiVersion|apiGroup|\w*(?:Name|Refs?|From)")
_PROSE_FIELDS = ("message", "lastError", "error")
# Maps whose keys are names that people chose, and say nothing of what the values are.
_NAMED_MAPS = ("matchLabels", "matchExpressions", "selector", "taints", "tolerations", "urls")
_SECRET_MANIFEST = re.compile(r"kind\W{1,4}Secret\b")
_DATA_URL = re.compile(r"data:[\w/+.;=-]*,")
_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
_PATH = re.compile(r"(://[^/\s]*+/)\S++")


def scrubbed(value: Any, name: str = "", *, bulk: bool = False, opaque: bool = False) -> Any:
    """The value with possible credentials masked.

    `name` is the field that holds it. With `bulk`, all of `data` is masked, as a ConfigMap's must be. With
    `opaque`, a parent field has marked everything below it as secret, except the names of objects.
    """
    value = emptied(value)
    if _NAMES_AN_OBJECT.fullmatch(name):
        opaque = False
    elif _is_opaque(name, value):
        opaque = True
    if isinstance(value, list):
        return _scrubbed_list(value, name, opaque=opaque)
    if isinstance(value, dict):
        if bulk:
            value = _with_only_keys(value, "data", "binaryData")
        # A variable or a header. A grant's claims look the same, and end up in tokens for all to read.
        if value.keys() >= {"name", "value"} and name != "claims":
            value = value | {"value": REDACTED}
        return {
            each: scrubbed(item, _telling_name(each, name), opaque=opaque) for each, item in value.items()
        }
    if value in ("", None) or isinstance(value, bool):
        return value
    if opaque:
        return REDACTED
    return _scrubbed_text(value, name) if isinstance(value, str) else value


def emptied(value: Any) -> Any:
    """Empty an embedded Secret, or a `data:` URL such as the one in which a MachineConfig holds the pull
    secret.
    """
    if isinstance(value, dict) and value.get("kind") == "Secret":
        return _with_only_keys(value, "data", "stringData")
    return REDACTED if isinstance(value, str) and _DATA_URL.match(value) else value


def _with_only_keys(value: Json, *parts: str) -> Json:
    return value | {
        part: dict.fromkeys(value[part], REDACTED) if isinstance(value[part], dict) else REDACTED
        for part in value.keys() & parts
    }


def _is_opaque(name: str, value: Any) -> bool:
    if isinstance(value, dict) and name.lower().endswith("auth"):
        return False  # The settings of a login, whose credentials have names of their own.
    is_a_map_of_variables = name == "environment" and isinstance(value, dict | list)
    return (
        is_a_map_of_variables
        or names_a_credential(name)
        or any(pattern.search(name) for pattern in (_OPAQUE, _VARIABLES, _ANY_KEY))
    )


def _telling_name(name: str, holder: str) -> str:
    """The name by which to judge whether the value is a credential. Empty if the name is no guide."""
    if holder == "annotations" and not names_a_credential(name):
        return "annotation"
    is_a_reference = name == "key" and holder.endswith("Ref")
    return "" if is_a_reference or (holder in _NAMED_MAPS and name not in _NAMED_MAPS) else name


def _scrubbed_list(items: list[Any], name: str, *, opaque: bool) -> list[Any]:
    follows_a_flag = (
        isinstance(each, str) and each.startswith("-") and names_a_credential(each) for each in ("", *items)
    )
    return [
        scrubbed(item, name, opaque=opaque or is_secret)
        for is_secret, item in zip(follows_a_flag, items, strict=False)
    ]


def _scrubbed_text(text: str, name: str) -> str:
    is_a_file = "\n" in text.strip() or text.lstrip().startswith('{"')
    if _SECRET_MANIFEST.search(text) or (is_a_file and name not in _PROSE_FIELDS):
        return REDACTED
    if name == "annotation" or "hook" in name.lower():
        # A webhook URL's path is a credential.
        text = _PATH.sub(rf"\1{REDACTED}", text)
    # A URL that was valid stays so, and one that was not stays invalid.
    text = masked(_USERINFO.sub("", text))
    return text.replace(f"://{REDACTED}@", "://redacted:/@")
