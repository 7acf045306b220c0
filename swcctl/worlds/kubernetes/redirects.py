"""Which redirects are followed, and whether the credentials go along.

kubectl follows them all, and presents its token wherever it arrives. swcctl keeps the token to the host that
was asked, stays on TLS, and never lets a write turn into a read that would pass for its success.
"""

from urllib.parse import quote, urljoin, urlsplit

from swcctl.model.hosts import Address, ascii_name
from swcctl.worlds.kubernetes.transport import Ask

REDIRECTS = frozenset({301, 302, 303, 307, 308})
MOST_REQUESTS = 10
"""The most requests for one answer, as in Go."""
_KEEPING_THE_METHOD = (307, 308)


class NotFollowed(Exception):
    """Its text completes "it redirects ...", and leaves out the query, which may hold a token."""


def redirected(ask: Ask, code: int, location: str) -> Ask:
    """The request to send next. Raises NotFollowed."""
    before = urlsplit(ask.url)
    try:
        after = urlsplit(urljoin(ask.url, location))
        if after.scheme not in ("http", "https"):
            raise ValueError
        address = Address(ascii_name(after.hostname or ""), after.port)
        Address.parse(str(address))  # So that no transport can read another host out of it.
        origin, query = f"{after.scheme}://{address}", after.query and f"?{after.query}"
        target = quote((after.path or "/") + query, safe="/%:@!$&'()*+,;=?")
    except ValueError:
        raise NotFollowed("to something that is not an http or https URL") from None
    if (before.scheme, after.scheme) == ("https", "http"):
        raise NotFollowed(f"to {origin}, which is not encrypted")
    if ask.method != "GET" and code not in _KEEPING_THE_METHOD:
        raise NotFollowed(
            f"to {origin} as if to a sign-in page, which would turn the {ask.method} into a GET"
        )
    headers = dict(ask.headers)
    if address.host != before.hostname:
        headers.pop("Authorization", None)
    return ask._replace(url=origin + target, headers=headers)
