"""What a collection keeps of each object and log: all but what may be a credential."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from swcctl.diagnose.collecting.settings import Settings
from swcctl.diagnose.evidence.logs import as_lines
from swcctl.diagnose.evidence.relayed_probes import KEPT_IN
from swcctl.diagnose.links.references import is_built_in
from swcctl.diagnose.recording.scrubbing import emptied, scrubbed
from swcctl.model.annotations import APPLIED, GROUP, LAST_APPLIED
from swcctl.model.built_in import CRD
from swcctl.model.concealment import conceal, concealed
from swcctl.model.keys import Key
from swcctl.model.masking import credentials_in, masked, masked_tree, names_a_credential
from swcctl.model.objects import REDACTED, SECRET, Json, Object, placed_in

_ARGUMENTS = ("args", "command", "mountOptions")
_OPEN_MAPS = ("parameters", "volumeAttributes", "options", "attributes", "attachmentMetadata")
"""In Kubernetes' own kinds, the fields beside variables and arguments that may hold anything."""
_PROSE = (f"{GROUP}/", "autoscaling.alpha.kubernetes.io/")
"""Prefixes of the annotations that hold status text."""
_LONGEST_PLAIN_ANNOTATION = 200
_MAY_BE_A_PASSWORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{7,256}")
"""Matches a value that looks like a password, whatever its field is called."""
_IS_NO_WORD = re.compile(r"(?!<redacted>)(?:(?=.*[^a-z]).{6,256}|.{12,256})")
"""Matches values that are distinctive enough to remove from logs. An ordinary word is not."""


class Redaction:
    """Redacts a collection.

    Pass objects, then Events, then logs: the later ones may repeat an object's password.
    """

    def __init__(self, keys: Collection[Key], printed: Iterable[str]) -> None:
        """`printed` has the words of the findings."""
        self._names = {name for key in keys if key.kind.name != "Event" for name in (key.name, key.namespace)}
        self._public = {*printed, *self._names}
        self._secrets = {key.name for key in keys if key.kind == SECRET}
        self._kept = lru_cache(4096)(Settings(self._public).kept)
        self._masked = lru_cache(2**16)(masked)
        self._passwords = defaultdict[str, set[str]](set)
        self._variants = defaultdict[tuple[str, ...], dict[str, int]](dict)
        self._namespace = ""

    def of_object(self, obj: Object) -> Json:
        body, kind, self._namespace = obj.body(), obj.key.kind, obj.key.namespace
        head = {name: body.pop(name) for name in ("apiVersion", "kind")}
        head["metadata"] = self._metadata(body.pop("metadata"))
        if not is_built_in(kind) or kind.name == "ControllerRevision":
            body = _all_emptied(body)
        status = body.pop("status", None)
        if kind == SECRET:
            body = {name: body[name] for name in body.keys() & {"type", "data", "stringData", "immutable"}}
        elif kind.resource == "configmaps":
            body = {name: self._entries(name, value) for name, value in body.items()}
        elif kind == CRD:
            body = self._by_look(body)
        elif is_built_in(kind):
            body = self._of_known_kind(body)
        else:
            body = self._of_any_kind(body, scrubbed(body))
        if status is not None:
            body["status"] = self._by_look(status if is_built_in(kind) else self._status_of_any_kind(status))
        whole: Json = concealed(placed_in(obj.key.workspace, head | body))
        return whole

    def of_log(self, text: str) -> str:
        """Redact a log with the passwords of all namespaces, since a client's may turn up
        in a server's log.
        """
        safe = conceal(_without(text, chain.from_iterable(self._passwords.values())))
        return "".join(f"{line}\n" for line in as_lines(safe))

    def _metadata(self, metadata: Json) -> Json:
        if not isinstance(annotations := metadata.get("annotations"), dict):
            return metadata
        kept = {
            name: self._annotation(name, text) for name, text in annotations.items() if name != LAST_APPLIED
        }
        return metadata | {"annotations": kept}

    def _annotation(self, name: str, text: Any) -> Any:
        if name == APPLIED or not isinstance(text, str):
            return REDACTED  # With the digest, a guess at a value that is left out could be checked.
        if text in self._secrets or name.startswith(_PROSE):
            return self._masked(text)
        is_plain = len(text) <= _LONGEST_PLAIN_ANNOTATION and not re.search(r'[\s"]', text)
        return (
            text
            if is_plain and scrubbed({name: text}, "annotations")[name] == text
            else self._setting(text, name)
        )

    def _entries(self, field: str, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries if isinstance(entries, bool) else REDACTED
        return {
            name: self._setting(text, name) if field == "data" else REDACTED for name, text in entries.items()
        }

    def _of_known_kind(self, value: Any, name: str = "") -> Any:
        if isinstance(value, list):
            if name in _ARGUMENTS:
                return self._arguments(value, name)
            return [self._of_known_kind(item, name) for item in value]
        if not isinstance(value, dict):
            return self._by_look(value, name)
        if name == "metadata":
            return self._metadata(value)
        if name in _OPEN_MAPS:
            return {
                each: item if each.endswith(("-name", "-namespace")) else self._setting(item, each)
                for each, item in value.items()
            }
        if name == "env" and value.get("name") == KEPT_IN:  # It holds probes, and is masked as they are.
            with suppress(msgspec.DecodeError, RecursionError):
                probes = msgspec.json.decode(str(value.get("value")), type=dict[str, Json])
                return value | {"value": msgspec.json.encode(self._of_known_kind(probes)).decode()}
        if name in ("env", "httpHeaders") and "value" in value:
            return value | {"value": self._setting(value["value"], str(value.get("name")))}
        if name == "data" and "spec" not in value:
            return self._of_any_kind(value, scrubbed(value))  # A ControllerRevision of an operator's own.
        return {each: self._of_known_kind(item, each) for each, item in value.items()}

    def _of_any_kind(self, value: Any, recorded: Any, name: str = "", *, is_secret: bool = False) -> Any:
        """Redact a value of an unknown kind.

        `recorded` is the value as a recording would mask it, and whatever that hides is treated as a setting.
        """
        if name == "metadata" and isinstance(value, dict):
            return self._metadata(value)
        if value == recorded:
            return value
        is_secret |= names_a_credential(name) and not name.lower().endswith("auth")
        if isinstance(value, dict) and isinstance(recorded, dict):
            names: dict[str, str] = {"value": str(value["name"])} if "name" in value else {}
            return {
                each: self._of_any_kind(item, recorded[each], names.get(each) or each, is_secret=is_secret)
                for each, item in value.items()
            }
        if isinstance(value, list) and name in _ARGUMENTS:
            return self._arguments(value, name)
        if isinstance(value, list) and isinstance(recorded, list):
            pairs = zip(value, recorded, strict=True)
            return [self._of_any_kind(*pair, name, is_secret=is_secret) for pair in pairs]
        return self._in_a_field(value, name, is_secret=is_secret)

    def _in_a_field(self, value: Any, name: str, *, is_secret: bool) -> Any:
        """Redact one field's value, unless a field such as `existingSecret` or `key` only refers to
        something.
        """
        if (
            isinstance(value, str)
            and "pass" not in name.lower()
            and (
                value in self._secrets or (value in self._public and name.lower().endswith(("secret", "key")))
            )
        ):
            return value
        return self._setting(value, name, is_secret=is_secret)

    def _status_of_any_kind(self, status: Any) -> Any:
        """Redact a status sparingly: health needs its fields, but some operators copy the
        whole spec there.
        """
        if isinstance(status, dict):
            return {
                name: self._of_any_kind(item, scrubbed(item, name), name)
                if name in ("env", *_ARGUMENTS) or (isinstance(item, str) and name.lower().endswith("spec"))
                else self._status_of_any_kind(item)
                for name, item in masked_tree(status).items()
            }
        return list(map(self._status_of_any_kind, status)) if isinstance(status, list) else status

    def _arguments(self, words: list[Any], name: str) -> list[Any]:
        flags = (
            each if isinstance(each, str) and re.fullmatch(r"-[\w.-]+", each) else "" for each in ("", *words)
        )
        kept = [self._setting(word, flag) for flag, word in zip(flags, words, strict=False)]
        is_a_program = name == "command" and words and re.fullmatch(r"[\w./-]+", str(words[0]))
        return [words[0], *kept[1:]] if is_a_program else kept

    def _setting(self, value: Any, name: str, *, is_secret: bool = False) -> Any:
        if value in ("", None, "true", "false") or isinstance(value, bool):
            return value
        text, passwords = str(value), self._passwords[self._namespace]
        if is_secret or names_a_credential(name) or (name in ("-u", "--user") and ":" in text):
            kept, found = REDACTED, [text.strip()]
        elif (kept := self._kept(text, name)) == text and text not in passwords:
            return value
        elif kept == REDACTED and _MAY_BE_A_PASSWORD.fullmatch(text):
            found = [text]
        else:
            found = [text[start:end].rpartition(":")[2] for start, end in credentials_in(text)]
        passwords.update(each for each in found if each not in self._names and _IS_NO_WORD.fullmatch(each))
        kept = REDACTED if text in passwords else kept
        # Two revisions that differ only here must still differ.
        variants = self._variants[self._namespace, name, kept]
        number = variants.setdefault(text, len(variants) + 1)
        return kept if number == 1 else kept.replace(REDACTED, f"{REDACTED}#{number}", 1)

    def _by_look(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {each: self._by_look(item, each) for each, item in value.items()}
        if isinstance(value, list):
            return [self._by_look(item, name) for item in value]
        if not isinstance(value, str):
            return value
        return self._masked(_without(value, self._passwords[self._namespace]) if name == "message" else value)


def _all_emptied(value: Any) -> Any:
    if isinstance(value := emptied(value), dict):
        return {name: _all_emptied(item) for name, item in value.items()}
    return list(map(_all_emptied, value)) if isinstance(value, list) else value


def _without(text: str, passwords: Iterable[str]) -> str:
    for password in sorted((each for each in passwords if each in text), key=len, reverse=True):
        text = text.replace(password, REDACTED)
    return text
