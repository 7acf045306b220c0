"""Whether whoever should renew a Lease has stopped."""

from datetime import datetime, timedelta
from typing import NamedTuple

from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.times import format_time, parse_time

LEASE = built_in("Lease")
_FOR_CLOCKS = 20
"""Seconds by which the clocks of two machines may differ."""
_LONGEST = 86400


class _Spec(Shape, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: str = ""


class _Lease(Shape, frozen=True):
    spec: _Spec = _Spec()


class Lapse(NamedTuple):
    lease: Key
    since: datetime
    text: str


def lapse_of(reader: Reader, lease: Object, now: datetime | None = None) -> Lapse | None:
    """How the Lease has lapsed, if it has.

    Without `now`, it is compared with the other Leases of its namespace, which even a slow dump reads at one
    moment.
    """
    key, spec = lease.key, _spec(lease)
    if not (renewed := parse_time(spec.renew_time)):
        return None
    now = now or _latest_renewal(reader, Key(LEASE, "", key.workspace, key.namespace))
    if not now or now - renewed <= timedelta(
        seconds=min(max(spec.lease_duration_seconds, 0), _LONGEST) + _FOR_CLOCKS
    ):
        return None
    state = "has not been renewed" if spec.holder_identity else "has had no holder"
    return Lapse(key, renewed, f"its Lease {state} since {format_time(renewed)}")


@remembered
def _latest_renewal(reader: Reader, place: Key) -> datetime | None:
    return max(
        filter(None, (parse_time(_spec(each).renew_time) for each in reader.list(LEASE, place))), default=None
    )


def _spec(lease: Object) -> _Spec:
    try:
        return lease.read(_Lease).spec
    except Undecodable:
        return _Spec()
