"""Containers and Events at given moments before the dump. It has no cases of its own."""

import json
import re
from datetime import datetime, timedelta

from tests.diagnose.checks.case import Found, broken
from tests.support.clusters import NOW, RUNNING, deployment, event, lease, pod

CASES = []


def ago(seconds):
    return f"{datetime.fromisoformat(NOW) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def running(seconds, ready=False, **more):
    return {"ready": ready, "started": True, "state": {"running": {"startedAt": ago(seconds)}}, **more}


def ended(code, reason="Error", *, at=20, ran=30, **more):
    times = {"startedAt": ago(at + ran), "finishedAt": ago(at)}
    return {"terminated": {"exitCode": code, "reason": reason, **times, **more}}


def cycle(last, restarts=4):
    """Each moment of a container that ends in this way again and again."""
    history = {"restartCount": restarts, "lastState": last}
    return {
        "ready": running(5, True, **history),
        "running": running(5, **history),
        "ended": {"ready": False, "state": last, **history},
        "about to run": {"ready": False, "state": {"waiting": {}}, **history},
        "backing off": {"ready": False, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, **history},
    }


def told(reason, message, *, times=1, at=20, container="app", about="web-1-0", type="Warning"):
    body = event(pod(about), reason, message)
    body["metadata"]["name"] += f".{sum(message.encode())}"
    body["involvedObject"]["fieldPath"] = f"spec.containers{{{container}}}" if container else ""
    return body | {
        "count": times,
        "type": type,
        "firstTimestamp": ago(at + 10 * (times - 1)),
        "lastTimestamp": ago(at),
    }


def web(container, spec=None, *others, age=900):
    objects = deployment("web", container, spec=spec)
    for each in objects:
        each["metadata"]["creationTimestamp"] = ago(age)
    return [*objects, *others, lease()]


CONTAINER = "spec.template.spec.containers[0]"


def mended(code, field, value, words="", *, op="replace", at=None, of=CONTAINER):
    """Its first step patches that field of the Deployment, or the one `at` which the patch differs."""
    steps = re.findall(r"[\w-]+", f"{of}.{at or field}")
    patch = json.dumps([{"op": op, "path": "/" + "/".join(steps), "value": value}], separators=(",", ":"))
    return Found(
        code, "Pod/web-1-0", f"{of}.{field}", f"patch deployment/web --type json -p '{patch}'", words
    )


def edited(code, field, words="", *, of=CONTAINER):
    return Found(code, "Pod/web-1-0", f"{of}.{field}", "edit deployment/web", words)


def rolled_out(container, before, after, *others):
    """The old revision still serves."""
    top, new, *rest = web(container, after, *others, age=240)
    old = deployment("web", RUNNING, spec=before)[1]
    old["metadata"] |= {"name": "web-0", "uid": "old", "creationTimestamp": ago(9000)}
    for number, each in enumerate((old, new), 1):
        each["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
    return [top, new, old, *rest]


def at_each_moment(name, last, spec, found, *others, log=None):
    """The same finding, which is a warning while the Pod is ready."""
    for moment, container in cycle(last).items():
        logs = {"web-1-0/app" + "/previous" * (moment != "ended"): log} if log else None
        causes, warnings = ([], [found]) if moment == "ready" else ([found], [])
        if moment == "ended":
            causes = [found._replace(step=found.step.removesuffix(" --previous"))]
        yield broken(
            f"{name}, {moment}", web(container, spec, *others), *causes, warnings=warnings, logs=logs
        )


def backing_off(last):
    return cycle(last)["backing off"]
