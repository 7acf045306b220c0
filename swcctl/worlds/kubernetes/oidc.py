"""The `oidc` auth provider: an ID token that is kept in the kubeconfig, and renewed with a refresh token."""

import base64
import logging
import time
from contextlib import suppress
from urllib.parse import quote_plus

import httpx
import msgspec

from swcctl.model.objects import Json
from swcctl.worlds.kubernetes.errors import one_line
from swcctl.worlds.kubernetes.kubeconfig import Context
from swcctl.worlds.kubernetes.proxies import ambient_proxy
from swcctl.worlds.kubernetes.saved_tokens import SavedTokens
from swcctl.worlds.kubernetes.tls import pem, tls_context

log = logging.getLogger(__name__)

MARGIN_SECONDS = 10
"""A token is renewed this long before it expires."""
ISSUER_SECONDS = 20


class _Claims(msgspec.Struct):
    exp: float


class _Discovery(msgspec.Struct):
    token_endpoint: str


class _Grant(msgspec.Struct):
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None


class Oidc:
    def __init__(self, context: Context) -> None:
        assert context.user_file
        self._saved = SavedTokens(context.user_file, context.user_name)
        self._config: Json = {}
        self._last_read: Json = {}
        self._adopt(msgspec.convert(context.user["auth-provider"].get("config", {}), dict[str, str]))

    def token(self) -> tuple[str, float]:
        """The ID token, and when to ask again. Raises ValueError or OSError."""
        # kubectl, or another swcctl, may have spent the refresh token that was read earlier.
        self._adopt(self._saved.read())
        if self._due() <= time.time():
            with self._saved.turn():
                self._adopt(self._saved.read())
                if self._due() <= time.time():
                    self._renew()
        return self._config["id-token"], self._due()

    def _adopt(self, config: Json | None) -> None:
        """Use the file's config if it has changed.

        An unchanged one must not displace tokens that could not be saved.
        """
        if config and config != self._last_read:
            self._config = self._last_read = config

    def _due(self) -> float:
        with suppress(ValueError):
            _, claims, _ = self._config.get("id-token", "").split(".")
            decoded = base64.urlsafe_b64decode(claims + "==")
            return msgspec.json.decode(decoded, type=_Claims).exp - MARGIN_SECONDS
        return 0

    def _renew(self) -> None:
        for name in ("refresh-token", "idp-issuer-url", "client-id"):
            if not self._config.get(name):
                raise ValueError(f"there is no valid id-token, and no {name} to renew it with; log in again")
        # Many issuers honour a refresh token only once, so it is not spent unless its successor can be kept.
        self._saved.require_writable()
        grant = _refresh(self._config)
        given = {"id-token": grant.id_token, "refresh-token": grant.refresh_token}
        if tokens := {name: token for name, token in given.items() if token}:
            self._config = self._config | tokens
            try:
                self._saved.write(tokens)
            except (OSError, ValueError) as error:
                log.warning("the new oidc tokens are not saved, and last only while swcctl runs: %s", error)
        if not grant.id_token:
            raise ValueError("the issuer gave no id_token; log in again, with the scope openid")


def _refresh(config: Json) -> _Grant:
    issuer = config["idp-issuer-url"].removesuffix("/")
    trust = tls_context(pem(config, "idp-certificate-authority"))

    def client(url: str) -> httpx.Client:
        return httpx.Client(verify=trust, proxy=ambient_proxy(url), trust_env=False, timeout=ISSUER_SECONDS)

    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    name, secret = config["client-id"], config.get("client-secret", "")
    try:
        with client(issuer) as http:
            answer = http.get(f"{issuer}/.well-known/openid-configuration", follow_redirects=True)
        if not answer.is_success:
            raise ValueError(f"{issuer} has no OpenID configuration (HTTP {answer.status_code})")
        endpoint = msgspec.json.decode(answer.content, type=_Discovery).token_endpoint
        with client(endpoint) as http:
            # Issuers differ on where a client names itself, and do not say which they want.
            answer = http.post(endpoint, data=form, auth=(quote_plus(name), quote_plus(secret)))
            if not answer.is_success:
                form |= {"client_id": name} | ({"client_secret": secret} if secret else {})
                answer = http.post(endpoint, data=form)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ValueError(f"cannot reach {issuer}: {one_line(str(error))}") from None
    except msgspec.DecodeError:
        raise ValueError(f"the OpenID configuration of {issuer} names no token_endpoint") from None
    grant = _Grant()
    with suppress(ValueError):
        grant = msgspec.json.decode(answer.content, type=_Grant)
    if answer.is_success:
        return grant
    # Only the error's code is shown: its description may quote the token.
    reason = ", ".join(filter(None, [one_line(grant.error or ""), f"HTTP {answer.status_code}"]))
    advice = "; log in again" if answer.is_client_error else ""
    raise ValueError(f"{issuer} did not renew the token ({reason}){advice}")
