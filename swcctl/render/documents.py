"""JSON and YAML output."""

import json
import sys
from collections.abc import Iterable
from typing import Any

import msgspec
import yaml

from swcctl.model.concealment import concealed
from swcctl.model.objects import Json, Object
from swcctl.render.inert import ACTIVE
from swcctl.worlds.files.yaml_dialect import Loader


class _Dumper(yaml.CSafeDumper):
    """Quotes whatever kubectl or PyYAML would read as something other than text."""

    yaml_implicit_resolvers = {
        first: [
            *yaml.CSafeDumper.yaml_implicit_resolvers.get(first, ()),
            *Loader.yaml_implicit_resolvers.get(first, ()),
        ]
        for first in yaml.CSafeDumper.yaml_implicit_resolvers.keys() | Loader.yaml_implicit_resolvers.keys()
    }

    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_list(objects: Iterable[Object]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": [obj.body() for obj in objects]}


def json_line(value: Any) -> str:
    return _escaped(_encoded(value))


def print_json(value: Any) -> None:
    print(_escaped(msgspec.json.format(_encoded(value), indent=2)), flush=True)


def as_yaml(*documents: Any) -> str:
    # Text beyond ASCII is escaped, and so is whatever a terminal would act on.
    return yaml.dump_all(concealed(documents), Dumper=_Dumper, sort_keys=False, width=1 << 20)


def print_yaml(*documents: Any) -> None:
    sys.stdout.write(as_yaml(*documents))
    sys.stdout.flush()


def _encoded(value: Any) -> str:
    value = concealed(value)
    try:
        return msgspec.json.encode(value, enc_hook=str).decode()
    except UnicodeEncodeError:
        # A path that is not in the locale's encoding holds its bytes as surrogates.
        text = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="surrogateescape").decode(errors="replace")


def _escaped(encoded: str) -> str:
    """Escape the control characters that JSON allows in strings. A raw newline is only layout, and stays."""
    if encoded.isascii() and "\x7f" not in encoded:
        return encoded
    return ACTIVE.sub(lambda found: "\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", encoded)
