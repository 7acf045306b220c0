from tests.diagnose.checks.case import broken, crash, reported, sound
from tests.diagnose.checks.moments import ended, running, told, web
from tests.support.clusters import deployment, exited


def after_a_reboot(starts):
    container = running(40, True, restartCount=17, lastState=ended(1, at=60))
    anew = told("SandboxChanged", "Pod sandbox changed", at=120, container="", type="Normal")
    return web(
        container, None, anew, told("Started", "Started container", times=starts, at=40, type="Normal")
    )


CASES = [
    broken(
        "a container that a reboot ended has not crashed",
        deployment("web", exited(255, "Unknown") | {"restartCount": 3, "lastState": {}}),
        reported("Pod/web-1-0", "events --for pod/web-1-0", "its Node or the runtime restarted"),
    ),
    sound("container/crash", "one exit while its Node comes up", after_a_reboot(2)),
    broken("three exits since", after_a_reboot(4), warnings=[crash()]),
]
