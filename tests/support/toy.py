"""A small controller for tests of the runtime. It copies its Relay's phase, and misbehaves on request."""

import itertools

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.conditions import next_conditions
from swcctl.model.keys import Key
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime.controller import After, Controller, Decision, Retry
from swcctl.runtime.external import ExternalSystem, Sink
from swcctl.runtime.options import SettingsGroup
from swcctl.runtime.store import by_label
from swcctl.worlds.world import Selection
from tests.support.bodies import manifest

FINALIZER = "toy.test/hold"
_attempts = itertools.count()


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
    reason, message, then = "Copied", "", After(spec["after"]) if "after" in spec else None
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
        "kind": RELAY_STATUS,
        "watches": (Selection(RELAY),),
        "settings": SettingsGroup,
        "reconcile": reconcile,
        "stored_verdict": lambda ctx, obj: Verdict(Health.READY, "Stored", ""),
        "failed_status": lambda ctx, obj, verdict: None,
        "external": ExternalSystem(open_sink=lambda settings, environment, source, effects: Shelf(effects)),
    }
    return {Controller(**fields | changes): SettingsGroup()}
