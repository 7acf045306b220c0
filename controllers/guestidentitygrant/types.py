"""The GuestIdentityGrant kind."""

from swcctl.controllers.socialweb import NameRef
from swcctl.sdk import Condition
from swcctl.sdk.core import Column, Kind, Shape

OPENBAO_SERVER = Kind("socialweb.computer", "OpenBaoServer", "openbaoservers", export="hostprocesses")


class Claim(Shape, frozen=True):
    name: str = ""
    """Name of the claim. Those that OpenBao or the grant sets are refused."""
    value: str = ""
    """Its value, as literal text. It may not contain {{."""


class Spec(Shape, frozen=True, rename=lambda name: "computeVMRef" if name == "compute_vm_ref" else name):
    compute_vm_ref: NameRef = NameRef()
    """The VM that may mint tokens. Only its name is used."""
    computevm: str = ""
    """The older spelling of computeVMRef.name."""
    entity: str = ""
    """The VM's OpenBao entity and policy. It must be guest-<VM name>."""
    api: str = ""
    """The API that tokens are for: their audience is api://<api>?actx=<actx>."""
    actx: str = ""
    """The account context within that API."""
    claims: tuple[Claim, ...] = ()
    """Further claims. Of a repeated name, the last counts."""

    @property
    def vm(self) -> str:
        return self.compute_vm_ref.name or self.computevm


class _WholeSpec(Spec, frozen=True):
    scopes: tuple[str, ...] = ()
    """Not read by swcctl, and not put in tokens."""


class Status(Shape, frozen=True):
    observed_generation: int = 0
    """The generation that this status describes."""
    applied: bool = False
    """Whether the server was seen to match this generation."""
    role: str = ""
    """The OpenBao role. Tokens are minted at identity/oidc/token/<role>."""
    audience: str = ""
    """The aud claim of those tokens."""
    applied_at: str = ""
    """When the grant became applied."""
    last_error: str = ""
    """Why the grant is not applied."""
    conditions: tuple[Condition, ...] = ()
    """Applied, RoleConflict and Drifted."""


class GuestIdentityGrant(Shape, frozen=True):
    """Lets a guest VM mint OIDC tokens for one audience, through an OpenBao role."""

    spec: _WholeSpec = _WholeSpec()
    """Who may mint tokens, and what they say."""
    status: Status = Status()
    """How the OpenBao server compares."""


class Desired(Shape, frozen=True):
    """What is read of the spec, so that nothing else can make a grant undecodable."""

    spec: Spec = Spec()


class Published(Shape, frozen=True):
    address: str = ""


class OpenBaoServer(Shape, frozen=True):
    status: Published = Published()


GRANT = Kind(
    "socialweb.computer",
    "GuestIdentityGrant",
    "guestidentitygrants",
    export="computevms",
    shape=GuestIdentityGrant,
    columns=(
        Column("Entity", ".spec.entity"),
        Column("Audience", ".status.audience"),
        Column("Applied", ".status.applied", "boolean"),
        Column("Reason", '.status.conditions[?(@.type=="Applied")].reason'),
    ),
)
