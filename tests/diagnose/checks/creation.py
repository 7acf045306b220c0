from tests.diagnose.checks.case import Found, broken, crash, reported, sound
from tests.diagnose.checks.moments import backing_off, edited, ended, mended, rolled_out, told, web
from tests.support.clusters import RUNNING, UNREADY, app, deployment, pod, waiting

RUNC = (
    "failed to create containerd task: failed to create shim task: OCI runtime "
    "create failed: runc create failed"
)
NOT_FOUND = (
    f'{RUNC}: unable to start container process: exec: "serv": executable file not found in $PATH: unknown'
)
AS_ROOT = 'container has runAsNonRoot and image will run as root (pod: "web-1-0_shop(1)", container: app)'
SERV, NON_ROOT = app(command=["serv"]), app(securityContext={"runAsNonRoot": True})
BAD = "container/bad-command"
SYSCTL = {"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]}}
FORBIDDEN = {
    "phase": "Failed",
    "reason": "SysctlForbidden",
    "message": 'forbidden sysctl: "net.core.somaxconn" not allowlisted',
}


HOOKED = app(lifecycle={"postStart": {"exec": {"command": ["/warm-up"]}}})
HOOK_FAILED = told("FailedPostStartHook", "PostStartHook failed")
ONE_FILE = {"name": "conf", "mountPath": "/etc/app.conf", "subPath": "app.cnf"}
UNFIT = "storage/mount-failed"


def mounted(*mounts):
    return app(volumeMounts=list(mounts)) | {
        "volumes": [{"name": each["name"], "emptyDir": {}} for each in mounts]
    }


def never_ran(message):
    return backing_off(ended(128, "StartError", message=message))


def logged(name, code, spec, line, found):
    return broken(name, web(backing_off(ended(code)), spec), found, logs={"web-1-0/app/previous": line})


CASES = [
    *(
        broken(
            f"no such program, {moment}",
            web(container, SERV),
            edited(BAD, "command", "runs serv, which is not in"),
        )
        for moment, container in {
            "backing off": never_ran(NOT_FOUND),
            "just tried": waiting("RunContainerError", NOT_FOUND),
            "ended": {"ready": False, "state": ended(128, "StartError", message=NOT_FOUND)},
            "with crun": waiting(
                "CreateContainerError",
                "container create failed: executable file `serv` not found in $PATH: No such "
                "file or directory",
            ),
        }.items()
    ),
    broken(
        "one that a rollout brought",
        rolled_out(never_ran(NOT_FOUND), app(command=["serve"]), SERV),
        mended(BAD, "command", ["serve"]),
    ),
    broken(
        "a whole line as one word",
        web(never_ran(NOT_FOUND), app(command=["serv -v"])),
        mended(BAD, "command", ["serv", "-v"]),
    ),
    broken(
        "an entrypoint that may not be executed",
        web(never_ran(f'{RUNC}: exec: "/run.sh": permission denied: unknown')),
        edited(BAD, "image", "not executable"),
    ),
    logged(
        "a script with no interpreter",
        255,
        None,
        "exec /run.sh: no such file or directory",
        edited(BAD, "image", "interpreter"),
    ),
    logged(
        "a word that the shell cannot find",
        127,
        app(command=["sh", "-c"], args=["serv -v"]),
        "sh: 1: serv: not found",
        edited(BAD, "args"),
    ),
    logged(
        "but not one of a script in the image",
        127,
        None,
        "/run.sh: line 3: jq: command not found",
        crash()._replace(words="jq"),
    ),
    sound(
        BAD, "a command that has since been mended", web(RUNNING, SERV, told("Failed", f"Error: {NOT_FOUND}"))
    ),
    broken(
        "an image that runs as root",
        web(waiting("CreateContainerConfigError", AS_ROOT), NON_ROOT),
        mended(
            "container/security-context",
            "securityContext.runAsNonRoot",
            65532,
            op="add",
            at="securityContext.runAsUser",
        ),
    ),
    broken(
        "a seccomp profile that the Node lacks",
        web(
            waiting(
                "CreateContainerError",
                'cannot load seccomp profile "/var/lib/kubelet/seccomp/a": no such file',
            ),
            app(securityContext={"seccompProfile": "a"}),
        ),
        edited("container/security-context", "securityContext.seccompProfile"),
    ),
    broken(
        "a sysctl that the kubelet forbids",
        [pod("p", spec=SYSCTL) | {"status": FORBIDDEN}],
        Found(
            "container/security-context", "Pod/p", "spec.securityContext.sysctls[0].name", "get pod/p -o yaml"
        ),
    ),
    sound("container/security-context", "an image that has a user", web(RUNNING, NON_ROOT)),
    broken(
        "a Pod's spec is its Deployment's",
        deployment("web", waiting("CreateContainerConfigError", "invalid subPath")),
        reported("Pod/web-1-0", "edit deployment/web", "correct it in deployment/web"),
    ),
    broken(
        "an init container that runs on",
        [pod("p") | {"status": {"phase": "Pending", "initContainerStatuses": [{"name": "wait", **UNREADY}]}}],
        reported("Pod/p", "logs p -c wait", "what it waits for"),
    ),
    *(
        broken(
            f"a postStart hook fails, {moment}",
            web(container, HOOKED, HOOK_FAILED),
            edited("container/crash", "lifecycle.postStart", "its postStart hook fails"),
        )
        for moment, container in {
            "and it ends with 0 on SIGTERM": backing_off(ended(0, "Completed", ran=1)),
            "and it ignores SIGTERM": backing_off(ended(137)),
            "just now": waiting("PostStartHookError", "Exec lifecycle hook failed"),
        }.items()
    ),
    broken(
        "a hook that fails because the program has", web(backing_off(ended(1)), HOOKED, HOOK_FAILED), crash()
    ),
    sound("container/crash", "a hook that failed once", web(RUNNING, HOOKED, HOOK_FAILED)),
    *(
        broken(
            f"a subPath that is no file, as {who} says it",
            web(container, mounted(ONE_FILE)),
            edited(UNFIT, "volumeMounts[0].subPath", "the subPath app.cnf of volume conf at /etc/app.conf"),
        )
        for who, container in {
            "runc": never_ran(
                f'{RUNC}: error mounting "/v/conf/app/0" to rootfs at "/etc/app.conf": not a directory'
            ),
            "crun": never_ran(
                "OCI runtime create failed: mount `/v/conf/app/0` to `etc/app.conf`: Not a directory"
            ),
            "the kubelet": waiting(
                "CreateContainerConfigError",
                'failed to prepare subPath for volumeMount "conf" of container "app"',
            ),
        }.items()
    ),
    broken(
        "a mount inside one that is read-only",
        web(
            never_ran(
                f'{RUNC}: error mounting "/v/b" to rootfs at "/a/b": mkdir /rootfs/a/b: read-only file system'
            ),
            mounted({"name": "a", "mountPath": "/a", "readOnly": True}, {"name": "b", "mountPath": "/a/b"}),
        ),
        edited(UNFIT, "volumeMounts[1].mountPath"),
    ),
    broken(
        "a Node without AppArmor",
        [
            pod("p", spec={"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}})
            | {
                "status": {
                    "phase": "Failed",
                    "reason": "AppArmor",
                    "message": "Cannot enforce AppArmor: not enabled",
                }
            }
        ],
        Found(
            "container/security-context", "Pod/p", "spec.securityContext.appArmorProfile", "get pod/p -o yaml"
        ),
    ),
]
