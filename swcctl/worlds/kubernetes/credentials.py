"""Where the API server is and how to prove who we are, kept fresh while swcctl runs."""

import asyncio
import base64
import math
import ssl
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

import msgspec

from swcctl.model.errors import InputError
from swcctl.model.hosts import ascii_name
from swcctl.model.objects import Json, field_problem
from swcctl.model.tasks import in_background
from swcctl.worlds.kubernetes.errors import Unauthenticated
from swcctl.worlds.kubernetes.exec_plugin import Plugin
from swcctl.worlds.kubernetes.kubeconfig import Context, choose_context, pod_namespace
from swcctl.worlds.kubernetes.kuberc import PluginPolicy, load_policy
from swcctl.worlds.kubernetes.proxies import ambient_proxy
from swcctl.worlds.kubernetes.tls import pem, tls_context

if TYPE_CHECKING:
    from swcctl.worlds.kubernetes.oidc import Oidc

REREAD_SECONDS = 60.0
PLUGIN_SECONDS = 120.0
"""Long enough for a plugin that sends its user to a browser."""
_USUAL_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True, repr=False)
class Proof:
    """What a request presents. `ssl_context` stays the same object until a plugin changes certificate."""

    authorization: str
    ssl_context: ssl.SSLContext
    expires: float = math.inf


class _Provider(msgspec.Struct):
    name: str
    config: dict[str, str] = {}


class _Login(msgspec.Struct, rename="kebab"):
    """The ways in which a user may get an Authorization header, in the order that kubectl prefers them."""

    token_file: str = msgspec.field(default="", name="tokenFile")
    token: str = ""
    username: str = ""
    password: str = ""
    auth_provider: _Provider | None = None
    exec: Plugin | None = None


class Credentials:
    def __init__(self, context: Context) -> None:
        """Raises InputError. Runs no plugin: that waits for the first request."""
        cluster, user = context.cluster, context.user
        self.context = context.name
        self.namespace = context.namespace or pod_namespace() or "default"
        """The namespace that kubectl would use."""
        self.own_namespace = context.namespace or "default"
        """Where to keep a Lease. A kubeconfig may lead to a cluster that lacks the Pod's namespace."""
        self.server = _address(context, "server").rstrip("/")
        self.proxy_url = (
            _address(context, "proxy-url") if "proxy-url" in cluster else ambient_proxy(self.server)
        )
        if user.keys() & {"as", "as-groups", "as-uid"}:
            raise InputError(f"context {context.name!r} impersonates a user, which swcctl does not do")

        self._source = context
        self._pair = (b"", b"")
        self._renewal: Future[Proof] | None = None
        self._renew: Callable[[], Proof] | None = None
        try:
            self._begin(msgspec.convert(user, _Login))
        except (ValueError, OSError) as error:
            problem = field_problem(error) if isinstance(error, msgspec.ValidationError) else error
            raise InputError(f"cannot load the credentials of context {context.name!r}: {problem}") from None

    def _begin(self, login: _Login) -> None:
        context = self._source
        certificate = pem(context.user, "client-certificate")
        tls = self._tls(certificate, pem(context.user, "client-key") if certificate else b"")
        self._proof = Proof("", tls, expires=0)
        if login.token_file:
            self._renew = partial(self._reread, partial(_file_token, login.token_file))
            self._proof = Proof(_file_token(login.token_file), tls, time.time() + REREAD_SECONDS)
        elif login.token:
            self._proof = Proof(_bearer(login.token), tls)
        elif login.username:
            pair = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
            self._proof = Proof(f"Basic {pair}", tls)
        elif provider := login.auth_provider:
            if provider.name == "oidc":
                from swcctl.worlds.kubernetes.oidc import Oidc  # Only this login needs it.

                self._renew = partial(self._ask_oidc, Oidc(context))
            elif provider.name == "gcp":
                self._renew = partial(self._reread, partial(_gcp_token, context.user, load_policy()))
            else:
                raise ValueError(f"the auth provider {provider.name!r} is not supported; use an exec plugin")
        elif login.exec and not certificate:
            self._renew = partial(self._run_plugin, login.exec, load_policy())

    @property
    def ssl_context(self) -> ssl.SSLContext:
        return self._proof.ssl_context

    async def proof(self) -> Proof:
        """The current proof. Requests that find it expired share one renewal. Raises Unauthenticated."""
        if self._renew is None or time.time() < self._proof.expires:
            return self._proof
        if self._renewal is None or self._renewal.done():
            self._renewal = in_background(partial(self._adopt, self._renew))
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._renewal), PLUGIN_SECONDS)
        except TimeoutError:
            raise Unauthenticated(f"the login of context {self.context!r} hangs") from None

    def refused(self, proof: Proof) -> bool:
        """Note that the server answered `proof` with 401. True if another may be had."""
        if proof is self._proof:
            self._proof = Proof(proof.authorization, proof.ssl_context, expires=0)
        return self._renew is not None

    def _adopt(self, renew: Callable[[], Proof]) -> Proof:
        self._proof = renew()
        return self._proof

    def _tls(self, certificate: bytes, key: bytes) -> ssl.SSLContext:
        cluster = self._source.cluster
        verify = cluster.get("insecure-skip-tls-verify") is not True
        host = urlsplit(self.server).hostname or ""
        # A certificate has no last dot in its names, which httpx would look for.
        name = str(cluster.get("tls-server-name", host if host.endswith(".") else ""))
        authority = pem(cluster, "certificate-authority")
        return tls_context(authority, certificate, key, verify=verify, server_name=name)

    def _reread(self, read: Callable[[], str]) -> Proof:
        try:
            authorization = read()
        except (ValueError, OSError) as error:
            if not self._proof.expires:
                problem = f"cannot load the credentials of context {self.context!r}: {error}"
                raise Unauthenticated(problem) from None
            # The file may be midway through its replacement, and the last token has not been refused.
            authorization = self._proof.authorization
        return Proof(authorization, self.ssl_context, time.time() + REREAD_SECONDS)

    def _ask_oidc(self, oidc: "Oidc") -> Proof:
        try:
            token, due = oidc.token()
            return Proof(_bearer(token), self.ssl_context, due)
        except (ValueError, OSError, InputError) as error:
            raise Unauthenticated(f"the oidc login of context {self.context!r} failed: {error}") from None

    def _run_plugin(self, plugin: Plugin, policy: PluginPolicy) -> Proof:
        try:
            status = plugin.run(self._source.cluster, policy, PLUGIN_SECONDS)
            authorization = _bearer(status.token) if status.token else ""
            pair = (status.client_certificate_data or "").encode(), (status.client_key_data or "").encode()
            tls = self.ssl_context if pair == self._pair else self._tls(*pair)
        except TimeoutError:
            raise
        except (ValueError, OSError) as error:
            problem = f"the credential plugin of context {self.context!r} failed: {error}"
            raise Unauthenticated(problem) from None
        self._pair, expiry = pair, status.expiration_timestamp
        return Proof(authorization, tls, expiry.timestamp() if expiry else math.inf)


def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """The cluster that kubectl would use with these flags. Raises InputError."""
    return Credentials(choose_context(kubeconfig, context) or _service_account())


def _service_account() -> Context:
    # The package takes half a second to import, which a kubeconfig's user need not wait for.
    from kubernetes.config import ConfigException, incluster_config

    token, authority = incluster_config.SERVICE_TOKEN_FILENAME, incluster_config.SERVICE_CERT_FILENAME
    found = SimpleNamespace(api_key={})
    try:
        incluster_config.InClusterConfigLoader(token, authority).load_and_set(found)
    except (ConfigException, OSError) as error:
        raise InputError(f"there is no kubeconfig, and no usable service account: {error}") from None
    cluster = {"server": found.host, "certificate-authority": authority}
    return Context("in-cluster", pod_namespace(Path(token)), cluster, {"tokenFile": token})


def _address(context: Context, field: str) -> str:
    text = str(context.cluster.get(field, ""))
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        if url.scheme in _USUAL_PORTS and url.hostname and url.port != 0 and text.isprintable():
            login, at, host = url.netloc.rpartition("@")
            name, colon, rest = host.lower().partition(":")
            host = (ascii_name(name) + colon + rest).removesuffix(_USUAL_PORTS[url.scheme])
            # The server's address is shown in messages.
            netloc = host if field == "server" else login + at + host
            return url._replace(netloc=netloc, path=quote(url.path, safe="/%:@!$&'()*+,;=")).geturl()
    raise InputError(f"the {field} of context {context.name!r} is not an http or https URL")


def _file_token(path: str) -> str:
    if token := Path(path).read_text("ascii", "replace").strip():
        return _bearer(token)
    raise ValueError(f"{path} is empty")


def _gcp_token(user: Json, policy: PluginPolicy) -> str:
    """kubectl has dropped this provider. The `kubernetes` package still has it."""
    from kubernetes.config.kube_config import KubeConfigLoader

    command = user["auth-provider"].get("config", {}).get("cmd-path")
    if command and policy.allowed is not None:
        policy.program(command)
    config = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": user["auth-provider"]}}],
    }
    found = SimpleNamespace(api_key={})
    try:
        KubeConfigLoader(config, "it").load_and_set(found)
        return _bearer(found.api_key["BearerToken"].removeprefix("Bearer "))
    except Exception:  # The package checks no types, and what it raises may quote a token.
        raise ValueError("the gcp auth provider gave no token; use gke-gcloud-auth-plugin") from None


def _bearer(token: str) -> str:
    """The Authorization header.

    The token is checked here, since an HTTP library would quote a bad one in its error.
    """
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("the token is malformed: it is not one line of ASCII")
    return f"Bearer {token}"
