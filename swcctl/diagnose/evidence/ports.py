"""The ports that a container declares, is told to use, and says that it listens on."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from swcctl.diagnose.evidence.log_lines import plain, quoted
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.objects import Json

_LISTENS = re.compile(
    r"(?i)\b(?:listen(?:ing|s)?|serving|started|starting|running|bound)\b.{0,60}?"
    r"(?:\b(?:on|with|at|to) port(?:s|\(s\))?\W{1,3}|\bport[=:] ?|(?<=listening) on "
    r"|(?:(?<![\w.:])|//)(?P<host>\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]{2,39}\]|localhost|::|[*+])?:)"
    r"(?P<port>\d{2,5})\b(?![.:/-]\d| ?m?s\b)"
)
_NOT_YET = re.compile(r"(?i)\b(?:error|fail|fatal|cannot|unable|connect(?:ing|ed)? to|in use|denied|pid)")
_OF_A_CLIENT = re.compile(
    r"(?i)^(?!.*(?:listen|serving|server)).*\b(?:database|db|client|consumer|sending|upstream)\b"
)
"""A line such as `starting consumer for 10.0.0.5:6379` gives another's port."""
_ON_THE_SIDE = re.compile(r"(?i)metrics|prometheus|debug|pprof|profil|admin|jmx|dt_socket|management")
_LOOPBACK = ("127.0.0.1", "[::1]")


class Listening(NamedTuple):
    port: int
    line: str
    is_loopback: bool
    is_on_the_side: bool
    """Whether the port is for metrics or debugging. Such a port may open long before the main one."""


def declared_ports(spec: Json) -> Iterator[tuple[str, int, Json]]:
    """The container's declared ports, each as (field, number, entry)."""
    for path, port in mappings_at(spec, "ports[]"):
        if isinstance(number := port.get("containerPort"), int):
            yield f"{path}.containerPort", number, port


def settings_with_port(container: Container, port: int) -> Iterator[str]:
    """The variables and arguments that give it this port to listen on, and not another host's to call."""
    own_address = re.compile(rf"(?:^|[= ]|(?<![\w.-])(?:0\.0\.0\.0|\[::\]|\*|\+)?:){port}(?![\w.])")
    for path, variable in mappings_at(container.spec, "env[]", container.path):
        is_of_a_port = re.search("(?i)port|listen|addr|bind|urls", text_at(variable, "name"))
        if (
            is_of_a_port
            and "\n" not in (value := text_at(variable, "value"))
            and "{" not in value
            and own_address.search(value)
        ):
            yield f"{path}.value"
    for field in ("args", "command"):
        words = container.spec.get(field)
        for number, word in enumerate(words if isinstance(words, list) else ()):
            if own_address.search(str(word)):
                yield f"{container.path}.{field}[{number}]"


@lru_cache(maxsize=256)
def listening(lines: tuple[str, ...]) -> Sequence[Listening]:
    """The ports on which a log says that its program listens. Cached, since similar Pods share one log."""
    found = []
    for line in map(quoted, map(plain, lines)):
        if (said := _LISTENS.search(line)) and not (_NOT_YET.search(line) or _OF_A_CLIENT.match(line)):
            is_loopback = said["host"] in _LOOPBACK
            found.append(Listening(int(said["port"]), line, is_loopback, bool(_ON_THE_SIDE.search(line))))
    return found
