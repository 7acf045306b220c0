"""Distinguishes the Secrets that an object writes, whose absence is no cause, from those that it reads."""

import re

from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.links.link import Reference, Role
from swcctl.diagnose.links.references import is_built_in
from swcctl.diagnose.rules.words import words_of

_WRITTEN = frozenset(("destination", "export", "generated", "output", "outputs", "publish", "write"))
_ASKS_FOR_ONE = ("Claim", "Request")
"""Suffixes of kinds that are fulfilled by creating a Secret."""
_UNQUALIFIED = re.compile(r"spec\.secret(Ref|Name)")


def with_its_role(reference: Reference, suspect: Suspect) -> Reference:
    field, kind = reference.field, suspect.key.kind
    if is_built_in(kind) or not (reference.kind == "Secret" or "secret" in field.lower()):
        return reference
    # A field above it may name a place that the Secret logs in to, as in `destination.secretRef`.
    is_written = not _WRITTEN.isdisjoint(words_of(field.rpartition(".")[2]))
    if is_written or (_UNQUALIFIED.fullmatch(field) and kind.name.endswith(_ASKS_FOR_ONE)):
        return reference._replace(role=max(reference.role, Role.IF_MENTIONED, key=lambda role: role.value))
    return reference
