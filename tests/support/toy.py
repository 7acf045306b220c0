"""A small controller for tests of the runtime. It copies its Relay's phase, and misbehaves on request."""

import itertools

import msgspec

from controllers.model.components import RELAY
from controllers.model.conditions import next_conditions
from controllers.model.health import Health, Verdict
from controllers.model.keys import Key
from controllers.relaystatus.types import RELAY_STATUS, RelayStatus
from controllers.runtime.controller import After, Controller, Decision, OnChange, Retry
from controllers.runtime.outside import Sink
from controllers.runtime.reads import by_label
from controllers.worlds.world import Selection
from tests.support.bodies import manifest

FINALIZER = "toy.test/hold"
_attempts = itertools.count()


class NoSettings(msgspec.Struct):
    pass


class Shelf(Sink):
    def changed(self, key, before, after):
        pass


def toy(name="foo", metadata=None, **spec):
    return manifest(RELAY_STATUS, name, spec, **(metadata or {}))


def reconcile(ctx, obj):
    spec = obj.body()["spec"]
    if spec.get("raises"):
        raise ZeroDivisionError("on request")
    if "label" in spec:
        found = ctx.list(RELAY, workspace=obj.key.workspace, where=(by_label("tier"), spec["label"]))
        phase = ",".join(each.key.name for each in found)
    else:
        found = ctx.get(Key(RELAY, spec.get("reads", "main"), obj.key.workspace))
        phase = found.status()["phase"] if found else ""
    reason, message, then = "Copied", "", After(spec["after"]) if "after" in spec else OnChange()
    if spec.get("fails"):
        reason, message, then = "Failing", f"attempt {next(_attempts)}", Retry()
    status = {"conditions": next_conditions(obj, ctx.now(), [("Ready", True, reason, message)])}
    status |= {"phase": phase} if phase else {}
    return Decision(
        Verdict(Health.READY, reason, message), status, then, effect=phase or None, release=obj.deleting
    )


def controller(**changes):
    """Ready for `running`: the controller with its settings."""
    fields = {
        "name": "toy",
        "owns": RELAY_STATUS,
        "shape": RelayStatus,
        "columns": (),
        "reads": (Selection(RELAY),),
        "settings": NoSettings,
        "reconcile": reconcile,
        "judge": lambda ctx, obj: Verdict(Health.READY, "Stored", ""),
        "failed_status": lambda ctx, obj, verdict: None,
        "reasons": {},
        "open_sink": lambda settings, environment, source, ledger: Shelf(ledger),
    }
    return {Controller(**fields | changes): NoSettings()}
