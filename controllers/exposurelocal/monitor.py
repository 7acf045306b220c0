"""Whether an upstream works, in words that change seldom enough to be stored."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from functools import cache

from swcctl.controllers.exposurelocal.addresses import BaseUrl
from swcctl.controllers.exposurelocal.handlers import FAILING, UNREACHABLE
from swcctl.controllers.exposurelocal.upstream import in_brief

log = logging.getLogger(__name__)

ROUND = 5.0
PROBE_TIMEOUT = 3.0
_FEWEST_TO_RECOVER, _MOST_TO_RECOVER = 2, 64
"""Good rounds in a row. Each relapse doubles them, so an upstream that comes and goes stays in trouble."""
_FAILURES = frozenset({500, 502, 503, 504})


class UpstreamMonitor:
    """Requests only count here. Each round weighs them, or tries a connection if none was answered well."""

    def __init__(self, url: BaseUrl, changed: Callable[[], None]) -> None:
        self.url, self._changed = url, changed
        self.checked = False
        self.trouble = ""
        self._successes = self._failures = self._good_rounds = 0
        self._last_failure = ""
        self._failing = self._latest_failed = False
        self._to_recover = _FEWEST_TO_RECOVER

    def answered(self, status: int) -> None:
        if status in _FAILURES:
            self.failed(f"it answered with status {status}")
        else:
            self._successes += 1
            self._latest_failed = False

    def failed(self, why: str) -> None:
        self._failures += 1
        self._last_failure, self._latest_failed = why, True

    async def follow(self) -> None:
        while True:
            before = self.trouble
            await self.check()
            if self.trouble != before:
                level = logging.WARNING if self.trouble else logging.INFO
                log.log(level, "the upstream %s %s", self.url, self.trouble or "has recovered")
            await asyncio.sleep(ROUND)

    async def check(self) -> None:
        before = self.checked, self.trouble
        refusal = "" if self._successes else await _probe(self.url)
        if refusal:
            self._failing = False  # That explains them, and a connection will show when it is over.
        elif self._successes or self._failures:
            self._failing = self._failures > self._successes
        else:
            self._failing = self._failing and self._latest_failed
        self._successes = self._failures = 0
        self._weigh(
            UNREACHABLE if refusal else FAILING if self._failing else "", refusal or self._last_failure
        )
        self.checked = True
        if (self.checked, self.trouble) != before:
            self._changed()

    def _weigh(self, how: str, why: str) -> None:
        """Trouble keeps its first words until it has been absent for long enough, or gets worse."""
        self._good_rounds = 0 if how and self.trouble.startswith(how) else self._good_rounds + 1
        if self.trouble and self._good_rounds >= self._to_recover:
            self.trouble, self._to_recover = "", min(2 * self._to_recover, _MOST_TO_RECOVER)
        elif self._good_rounds > 2 * _MOST_TO_RECOVER:
            self._to_recover = _FEWEST_TO_RECOVER
        if how and (not self.trouble or (how == UNREACHABLE and self.trouble.startswith(FAILING))):
            self.trouble, self._good_rounds = f"{how}: {why}", 0


async def _probe(url: BaseUrl) -> str:
    """Why no connection can be made; blank if one can. No request is sent, since any might have effects."""
    try:
        async with asyncio.timeout(PROBE_TIMEOUT):
            transport, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, url.host, url.port, ssl=_tls() if url.scheme == "https" else None
            )
    except TimeoutError:
        return f"no connection in {PROBE_TIMEOUT:g} s"
    except (OSError, UnicodeError) as error:
        return in_brief(error)
    transport.abort()
    return ""


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
