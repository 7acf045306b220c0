"""What proxying HTTP and proxying WebSocket have in common."""

import asyncio
import os
from collections.abc import Coroutine
from socket import gaierror
from ssl import SSLCertVerificationError, SSLError
from typing import Any
from urllib.parse import quote

from swcctl.controllers.exposurelocal.asgi import Scope

CONNECT_TIMEOUT = 10.0


class Unreachable(Exception):
    """The upstream gave no usable answer, and the client has been sent nothing yet."""


def in_brief(error: Exception) -> str:
    """A library's own words may quote the URL or a header, and either can hold a token."""
    if isinstance(error, SSLCertVerificationError):
        return "its certificate is not trusted"
    if isinstance(error, gaierror):
        return "its host name does not resolve"
    number = error.errno if isinstance(error, OSError) and not isinstance(error, SSLError) else None
    return os.strerror(number) if number and number > 0 else type(error).__name__


def request_target(scope: Scope) -> str:
    """The path and query, with anything that may not be in a request line encoded."""
    query = quote(scope["query_string"], safe="%/?!$&'()*+,;=:@[]{}|^`\\\"<>")
    path: str = scope["raw_path"].decode()
    return f"{path}?{query}" if query else path


async def until_first_ends(*work: Coroutine[Any, Any, None]) -> None:
    """Cancels the rest, and raises what the first raised."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
