"""Random objects of every kind that the controllers read, over so few names that they keep meeting."""

from swcctl.controllers.childapplication.types import APPLICATION_LABEL
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.support import apps
from tests.support.bodies import manifest, relay, relay_status


def random_object(rng):
    def one(*options):
        return rng.choice(options)

    name, other = one("a", "b"), one("a", "b")
    phase = one("Running", "Running", "Starting", "Failed")
    label = one({}, {APPLICATION_LABEL: other})
    crashing = apps.container(waiting={"reason": "CrashLoopBackOff"})
    grant = {
        "computeVMRef": {"name": "vm"},
        "entity": one("guest-vm", "guest-vm", "x"),
        "api": other,
        "actx": "c",
    }
    exposure = {"serviceRef": other, "mode": one("local", "local", "ingress"), "path": one("/x", "x/", "/y")}
    target = {"targetRef": {"kind": "Pds", "name": other}, "protocol": one("http", "http", "tcp")}
    return one(
        relay_status(name, one(other, "")),
        relay(name, one("", "http://relay.test")),
        apps.child(name, one({}, {}, {"placement": f"root:{other}"}, {"app": "Bad"})),
        apps.network(
            name, stopped=rng.random() < 0.2, **one({}, {"instance": "one"}, {"at": f"root:{other}"})
        ),
        apps.child_workspace(name, one("Ready", "Ready", "Initializing"), labels=label),
        apps.core(phase=phase),
        apps.component(one("Pds", "PolicyEngine"), f"in-{name}", phase, f"root:{name}:app"),
        manifest(EXPOSURE, one("a", "b", "c"), exposure | {"suspend": rng.random() < 0.2}),
        manifest(SERVICE, name, target | {"suspend": rng.random() < 0.2}),
        manifest(GRANT, one("a", "b", "c"), grant),
        apps.cosmo_workspace(name, [{"portName": "http"}], replicas=one(0, 1)),
        apps.template(
            one("https://{{INSTANCE}}", "http://{{PORT_NAME}}"), one("workspace", "workspace", "addon")
        ),
        apps.service(f"{name}-web", other),
        apps.pod(name, other, [one(apps.UP, crashing)]),
    )
