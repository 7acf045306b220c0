"""The GuestIdentityGrant kind."""

from typing import Annotated

from swcctl.controllers.socialweb import NameRef
from swcctl.model.conditions import Condition, doc
from swcctl.sdk.core import Column, Kind, Shape

OPENBAO_SERVER = Kind("socialweb.computer", "OpenBaoServer", "openbaoservers", export="hostprocesses")


class Claim(Shape, frozen=True):
    name: Annotated[str, doc("Name of the claim. Those that OpenBao or the grant sets are refused.")] = ""
    value: Annotated[str, doc("Its value, as literal text. It may not contain {{.")] = ""


class Spec(Shape, frozen=True, rename=lambda name: "computeVMRef" if name == "compute_vm_ref" else name):
    compute_vm_ref: Annotated[NameRef, doc("The VM that may mint tokens. Only its name is used.")] = NameRef()
    computevm: Annotated[str, doc("The older spelling of computeVMRef.name.")] = ""
    entity: Annotated[str, doc("The VM's OpenBao entity and policy. It must be guest-<VM name>.")] = ""
    api: Annotated[str, doc("The API that tokens are for: their audience is api://<api>?actx=<actx>.")] = ""
    actx: Annotated[str, doc("The account context within that API.")] = ""
    claims: Annotated[tuple[Claim, ...], doc("Further claims. Of a repeated name, the last counts.")] = ()

    @property
    def vm(self) -> str:
        return self.compute_vm_ref.name or self.computevm


class _WholeSpec(Spec, frozen=True):
    scopes: Annotated[tuple[str, ...], doc("Not read by swcctl, and not put in tokens.")] = ()


class Status(Shape, frozen=True):
    observed_generation: Annotated[int, doc("The generation that this status describes.")] = 0
    applied: Annotated[bool, doc("Whether the server was seen to match this generation.")] = False
    role: Annotated[str, doc("The OpenBao role. Tokens are minted at identity/oidc/token/<role>.")] = ""
    audience: Annotated[str, doc("The aud claim of those tokens.")] = ""
    applied_at: Annotated[str, doc("When the grant became applied.")] = ""
    last_error: Annotated[str, doc("Why the grant is not applied.")] = ""
    conditions: Annotated[tuple[Condition, ...], doc("Applied, RoleConflict and Drifted.")] = ()


class GuestIdentityGrant(Shape, frozen=True):
    """Lets a guest VM mint OIDC tokens for one audience, through an OpenBao role."""

    spec: Annotated[_WholeSpec, doc("Who may mint tokens, and what they say.")] = _WholeSpec()
    status: Annotated[Status, doc("How the OpenBao server compares.")] = Status()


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
