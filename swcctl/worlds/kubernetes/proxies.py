"""The proxy that the environment names for an address, chosen as Go programs such as kubectl choose it."""

import os
import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from swcctl.model.errors import InputError
from swcctl.model.hosts import ascii_name

_HOST_AND_PORT = re.compile(r"(?:\[([^\[\]]*)\]|([^:\[\]]*)):([^:\[\]]*)")


def ambient_proxy(server: str) -> str | None:
    """The proxy from HTTPS_PROXY or HTTP_PROXY, and NO_PROXY. Loopback is never proxied."""
    url = urlsplit(server)
    variable = f"{url.scheme.upper()}_PROXY"
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy, address = _setting(variable), _address(host)
    on_loopback = address.is_loopback if address else host == "localhost"
    if not proxy or on_loopback or is_exempt(host, port, _setting("NO_PROXY")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise InputError(f"{variable} is not an http(s) proxy, the only kind that swcctl uses")
    return proxy


def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Whether an entry of NO_PROXY covers the host. No name is ever resolved."""
    return any(_covers(entry.strip(), host.lower(), port) for entry in no_proxy.lower().split(","))


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    address = _address(host)
    if re.fullmatch(r".+/[0-9]+", entry):
        with suppress(ValueError):
            return address is not None and address in ip_network(entry, strict=False)
    if parts := _HOST_AND_PORT.fullmatch(entry):
        if parts[3] not in ("", str(port)):
            return False
        entry = parts[1] or parts[2] or ""
    if address or _address(entry):
        return address == _address(entry)
    with suppress(ValueError):
        entry = ascii_name(entry)
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")
