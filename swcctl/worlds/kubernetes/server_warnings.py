"""The Warning headers in which a server tells of a deprecated API, an unknown field or a policy's doubts."""

import logging
import re
from collections.abc import Collection, Iterable

from swcctl.worlds.kubernetes.errors import one_line, without

log = logging.getLogger(__name__)

REMEMBERED = 4096
# RFC 7234: a code, an agent, a quoted text and perhaps a quoted date.
_WARNING = re.compile(r'(?:^|,)\s*(\d{3}) [^\s,]+ "((?:[^"\\]|\\.)*)"(?: "[^"]*")?')
_PERSISTENT = "299"


class ServerWarnings:
    """Logs each warning once, remembering the last REMEMBERED that were seen."""

    def __init__(self) -> None:
        self._seen: dict[int, None] = {}

    def show(self, headers: Iterable[str], hidden: Collection[str] = ()) -> None:
        for header in headers:
            for code, quoted in _WARNING.findall(header):
                if code == _PERSISTENT and quoted and self._is_new(quoted):
                    log.warning("%s", one_line(without(hidden, re.sub(r"\\(.)", r"\1", quoted))))

    def _is_new(self, text: str) -> bool:
        is_new = self._seen.pop(key := hash(text), True) is not None
        self._seen[key] = None
        if len(self._seen) > REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return is_new
