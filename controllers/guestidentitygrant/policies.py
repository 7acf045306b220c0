"""An entity's ACL policy: a *line* for each of its roles, and perhaps other rules that no grant gives."""

import json
import re
from collections.abc import Collection
from typing import Any

import msgspec

from swcctl.controllers.guestidentitygrant.roles import ROLE_NAME, policy_of

# Strings are matched whole, so that the /* of a glob starts no comment.
_PIECE = re.compile(
    rf'path\s*"identity/oidc/token/(?P<role>{ROLE_NAME.pattern})"'
    r'\s*\{\s*capabilities\s*=\s*\[\s*"read"\s*(?:,\s*)?\]\s*\}\n?'
    r"|(?P<comment>(?:#|//)[^\n]*|/\*.*?\*/)"
    r'|"(?:[^"\\]|\\.)*"',
    re.DOTALL,
)


class _JsonPolicy(msgspec.Struct, forbid_unknown_fields=True):
    path: dict[str, dict[str, Any]]


class Policy:
    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, _as_hcl(text)
        self.roles = frozenset(filter(None, map(self._role, _PIECE.finditer(self._text))))
        rest = _PIECE.sub(lambda piece: "" if piece["comment"] or self._role(piece) else piece[0], self._text)
        self.has_other_rules = bool(rest.strip())

    def rewritten(self, roles: Collection[str], *, keep_other_rules: bool) -> str:
        """The text with lines for exactly `roles`. Blank if no rule is left."""
        if not (keep_other_rules and self.has_other_rules):
            return _lines(roles)
        dropped = self.roles.difference(roles)
        kept = _PIECE.sub(lambda piece: "" if self._role(piece) in dropped else piece[0], self._text)
        return f"{kept.rstrip()}\n{_lines(set(roles) - self.roles)}"

    def _role(self, piece: re.Match[str]) -> str | None:
        return piece["role"] if piece["role"] and policy_of(piece["role"]) == self._name else None


def _lines(roles: Collection[str]) -> str:
    return "".join(
        f'path "identity/oidc/token/{role}" {{ capabilities = ["read"] }}\n' for role in sorted(roles)
    )


def _as_hcl(text: str) -> str:
    """The server takes policies in JSON too."""
    try:
        paths = msgspec.json.decode(text, type=_JsonPolicy).path
    except msgspec.DecodeError:
        return text
    return "".join(
        f"path {json.dumps(path)} {json.dumps(rule, separators=(', ', ' = '))}\n".replace(
            '"capabilities" =', "capabilities ="
        )
        for path, rule in paths.items()
    )
