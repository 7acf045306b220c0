"""Where the API server is and how to prove who we are, kept fresh while swcctl runs."""

import asyncio
import math
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import httpx
from kubernetes.config import ConfigException, incluster_config
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader
from requests.utils import get_environ_proxies

from controllers.model.errors import InputError
from controllers.model.hosts import is_loopback
from controllers.model.objects import Json
from controllers.model.times import parse_time
from controllers.worlds.kubernetes.errors import Unauthenticated, one_line
from controllers.worlds.kubernetes.kubeconfig import Context, choose_context

REREAD_SECONDS = 60.0
PLUGIN_SECONDS = 120.0
"""Long enough for a plugin that sends its user to a browser."""


@dataclass(frozen=True, repr=False)
class Proof:
    """What a request presents. `ssl_context` stays the same object until a plugin changes certificate."""

    authorization: str
    ssl_context: ssl.SSLContext
    expires: float = math.inf


class Credentials:
    def __init__(self, context: Context) -> None:
        """Raises InputError. Runs no plugin: that waits for the first request."""
        cluster, user = context.cluster, context.user
        self.context = context.name
        self.namespace = context.namespace
        self.server = str(_address(context, "server")).rstrip("/")
        self.proxy_url = (
            str(_address(context, "proxy-url")) if "proxy-url" in cluster else ambient_proxy(self.server)
        )
        self.tls_server_name = str(cluster.get("tls-server-name", "")) or None
        if user.keys() & {"as", "as-groups", "as-uid"}:
            raise InputError(f"context {context.name!r} impersonates a user, which swcctl does not do")

        self._source = context
        self._certificate: Json = {}
        self._proof = _load(context)
        self._renewal: Future[Proof] | None = None
        self._renew: Callable[[], Proof] | None = None
        if "tokenFile" in user or "auth-provider" in user:
            self._renew = self._reread
            self._proof = Proof(self._proof.authorization, self.ssl_context, time.time() + REREAD_SECONDS)
        elif "exec" in user and not self._proof.authorization:
            self._renew = self._run_plugin
            self.refused(self._proof)

    @property
    def ssl_context(self) -> ssl.SSLContext:
        return self._proof.ssl_context

    async def proof(self) -> Proof:
        """The current proof. Requests that find it expired share one renewal. Raises Unauthenticated."""
        if self._renew is None or time.time() < self._proof.expires:
            return self._proof
        if self._renewal is None or self._renewal.done():
            self._renewal = _in_background(partial(self._adopt, self._renew))
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._renewal), PLUGIN_SECONDS)
        except TimeoutError:
            raise Unauthenticated(f"the credential plugin of context {self.context!r} hangs") from None

    def refused(self, proof: Proof) -> bool:
        """Note that the server answered `proof` with 401. True if another may be had."""
        if proof is self._proof:
            self._proof = Proof(proof.authorization, proof.ssl_context, expires=0)
        return self._renew is not None

    def _adopt(self, renew: Callable[[], Proof]) -> Proof:
        self._proof = renew()
        return self._proof

    def _reread(self) -> Proof:
        try:
            authorization = _load(self._source).authorization
        except InputError as error:
            if not self._proof.expires:
                raise Unauthenticated(str(error)) from None
            # The file may be midway through its replacement, and the last token has not been refused.
            authorization = self._proof.authorization
        return Proof(authorization, self.ssl_context, time.time() + REREAD_SECONDS)

    def _run_plugin(self) -> Proof:
        source = self._source
        plugin = ConfigNode("exec", source.user["exec"])
        try:
            status = ExecProvider(plugin, None, ConfigNode("cluster", source.cluster)).run()
            token = status.get("token")
            certificate = {name: status.get(name) for name in ("clientCertificateData", "clientKeyData")}
            ssl_context = self.ssl_context
            if not all(certificate.values()):
                if not token:
                    raise ValueError("it gave neither a token nor a certificate and key")
            elif certificate != self._certificate:
                ssl_context = _load(source).ssl_context
                with TemporaryDirectory() as folder:
                    pair = Path(folder, "pair.pem")
                    pair.write_text("\n".join(certificate.values()))
                    ssl_context.load_cert_chain(pair)
                self._certificate = certificate
            expiry = parse_time(status.get("expirationTimestamp") or "")
            authorization = _header(f"Bearer {token}") if token else ""
        except Exception as error:  # The package lets through whatever a plugin's output provokes.
            # On a terminal the plugin has printed its complaint, and the package trips over not having it.
            problem = "it gave no credentials" if isinstance(error, AttributeError) else one_line(str(error))
            raise Unauthenticated(
                f"the credential plugin of context {self.context!r} failed: {problem.removeprefix('exec: ')}"
            ) from None
        return Proof(authorization, ssl_context, expiry.timestamp() if expiry else math.inf)


def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """The cluster that kubectl would use with these flags. Raises InputError."""
    return Credentials(choose_context(kubeconfig, context) or _service_account())


def _service_account() -> Context:
    token, authority = incluster_config.SERVICE_TOKEN_FILENAME, incluster_config.SERVICE_CERT_FILENAME
    found = SimpleNamespace(api_key={})
    try:
        incluster_config.InClusterConfigLoader(token, authority).load_and_set(found)
        namespace = Path(token).with_name("namespace").read_text().strip()
    except (ConfigException, OSError) as error:
        raise InputError(f"there is no kubeconfig, and no usable service account: {error}") from None
    cluster = {"server": found.host, "certificate-authority": authority}
    return Context("in-cluster", namespace, cluster, {"tokenFile": token})


def _address(context: Context, field: str) -> httpx.URL:
    text = str(context.cluster.get(field, ""))
    problem = InputError(f"the {field} of context {context.name!r} is not an http or https URL")
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
    except httpx.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise problem
    # The server's address is shown in messages.
    return url.copy_with(userinfo=b"") if field == "server" else url


def _load(context: Context) -> Proof:
    """Everything that needs no plugin. The package would only log a plugin's failure."""
    user = {name: value for name, value in context.user.items() if name != "exec"}
    if "tokenFile" in user:
        user.pop("token", None)
    cluster = {**context.cluster, "server": str(_address(context, "server"))}
    config = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }
    found = SimpleNamespace(api_key={}, ssl_ca_cert=None, cert_file=None, key_file=None)
    try:
        # `ssl` reads keys only from files. These last no longer than it takes to load them.
        with TemporaryDirectory() as folder:
            KubeConfigLoader(config, "it", temp_file_path=folder).load_and_set(found)
            ssl_context = _ssl_context(found, verify=cluster.get("insecure-skip-tls-verify") is not True)
        authorization = _header(found.api_key.get("BearerToken", ""))
    except ssl.SSLError:
        problem = "a certificate or key is not valid PEM, or the two do not match"
    except (ConfigException, OSError) as error:
        problem = one_line(str(error))
    except Exception:  # The package checks no types, and what it raises may quote the value.
        problem = "a token, certificate or key is malformed"
    else:
        if authorization or "tokenFile" not in user:
            return Proof(authorization, ssl_context)
        problem = f"{user['tokenFile']} is empty"
    raise InputError(f"cannot load the credentials of context {context.name!r}: {problem}")


def _ssl_context(found: SimpleNamespace, *, verify: bool) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it refuses cluster authorities that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif found.ssl_ca_cert:
        context.load_verify_locations(found.ssl_ca_cert)
    else:
        context.load_default_certs()
    if found.cert_file:
        context.load_cert_chain(found.cert_file, found.key_file, password="")
    return context


def _header(value: str) -> str:
    """Checked here, since an HTTP library would quote a bad header in its error."""
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("the token is not one line of ASCII")
    return value


def _in_background(work: Callable[[], Proof]) -> Future[Proof]:
    """On a daemon thread: an executor's would keep the process from exiting while a plugin hangs."""
    future: Future[Proof] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="credentials", daemon=True).start()
    return future


def ambient_proxy(server: str) -> str | None:
    """From HTTPS_PROXY and NO_PROXY. As with kubectl, loopback is never proxied."""
    url = httpx.URL(server)
    proxy = None if is_loopback(url.host) else get_environ_proxies(server).get(url.scheme)
    if not proxy:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise InputError(
            f"{url.scheme.upper()}_PROXY is not an http(s) proxy, the only kind that swcctl uses"
        )
    return proxy
