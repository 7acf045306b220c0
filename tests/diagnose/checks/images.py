from tests.diagnose.checks.case import Found, broken, patched, sound
from tests.diagnose.checks.moments import backing_off, edited, ended, mended, web
from tests.support.clusters import (
    PULLING,
    RUNNING,
    app,
    deployment,
    event,
    obj,
    pod,
    waiting,
)

IMAGE = "spec.template.spec.containers[0].image"
RPC = 'rpc error: code = NotFound desc = failed to pull and unpack image "app:1"'
ABSENT, REFUSED = f"{RPC}: app:1: not found", f"{RPC}: failed to authorize: 401 Unauthorized"
BACKING_OFF = deployment("web", waiting("ImagePullBackOff", 'Back-off pulling image "app:1"'))
ACTIVE_JOB = obj("batch/v1", "Job", "j", {}, {"active": 1})


def failed(error):
    return event(BACKING_OFF[2], "Failed", f'Failed to pull image "app:1": {error}')


def unpulled(name, step, words):
    return Found("status/reported", f"Pod/{name}", "spec.containers[0].image", step, words)


def after_a_rollout():
    top, new, its_pod = deployment("web", waiting("ErrImagePull", ABSENT))
    old = deployment("web", spec=app(image="app:0"))[1]
    old["metadata"] |= {"name": "web-0", "uid": "old"}
    for number, each in enumerate((old, new), 1):
        each["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
    return [top, old, new, its_pod]


def pulling(name, error, found, *others, image="registry.test/team/app:1", reason="ErrImagePull", **spec):
    return broken(name, web(waiting(reason, error), app(image=image) | spec, *others), found)


def of_the_image(code, words=""):
    return edited(f"image/{code}", "image", words)


def refused(words, field="imagePullSecrets[0].name"):
    return edited("image/unauthorized", field, words, of="spec.template.spec")


HEAD = 'failed to do request: Head "https://registry.test/v2/team/app/manifests/1"'
TOKEN = "failed to authorize: failed to fetch anonymous token: unexpected status"
NEIGHBOUR = pod("other", RUNNING, app(image="registry.test/team/other:1"))
WITH_A_LOGIN = {"imagePullSecrets": [{"name": "login"}]}
LOGIN = obj("v1", "Secret", "login")
ON_THE_NODE = "debug node/one -it --image=busybox"

CASES = [
    broken(
        "no such tag",
        deployment("web", waiting("ErrImagePull", ABSENT)),
        Found("image/not-found", "Pod/web-1-0", IMAGE, "edit deployment/web"),
    ),
    broken(
        "the same, during the back-off",
        [*BACKING_OFF, failed(ABSENT)],
        Found("image/not-found", "Pod/web-1-0", IMAGE, "edit deployment/web"),
    ),
    broken(
        "the same, where the revision before had another",
        after_a_rollout(),
        patched("image/not-found", "Pod/web-1-0", "deployment/web", IMAGE, "app:0"),
    ),
    broken(
        "a registry that refuses",
        [*BACKING_OFF, failed(REFUSED)],
        Found(
            "image/unauthorized",
            "Pod/web-1-0",
            "spec.template.spec.imagePullSecrets",
            "edit deployment/web",
            "401",
        ),
    ),
    sound(
        "image/not-found", "a tag that has since been pushed", [*deployment("web", RUNNING), failed(ABSENT)]
    ),
    sound(
        "image/unauthorized",
        "a login that has since been given",
        [*deployment("web", RUNNING), failed(REFUSED)],
    ),
    broken(
        "a Job is made again",
        [ACTIVE_JOB, pod("p", PULLING, owner=ACTIVE_JOB)],
        unpulled("p", "get job/j -o yaml", "a new Job"),
    ),
    broken("and a bare Pod", [pod("p", PULLING)], unpulled("p", "get pod/p -o yaml", "a new Pod")),
    broken(
        "a Pod whose owner cannot be read",
        deployment("web", PULLING)[2:],
        unpulled("web-1-0", "get pod/web-1-0 -o yaml", "whatever made replicaset/web-1"),
    ),
    pulling(
        "CRI-O's word for no such tag",
        "reading manifest 1 in registry.test/team/app: manifest unknown",
        of_the_image("not-found"),
    ),
    pulling(
        "a name that holds another error's word",
        "registry.test/denied/app:401: not found",
        of_the_image("not-found"),
        image="registry.test/denied/app:401",
    ),
    pulling(
        "a name that is not valid",
        "invalid reference format: repository name must be lowercase",
        mended("image/not-found", "image", "team/app:V1", "not a valid name"),
        image="team/App:V1",
        reason="InvalidImageName",
    ),
    pulling(
        "one that may never be pulled",
        'Container image "app:1" is not present with pull policy of Never',
        mended("image/not-found", "imagePullPolicy", "IfNotPresent", op="add"),
        reason="ErrImageNeverPull",
    ),
    pulling(
        "a refusal of a misspelt repository",
        f"{TOKEN}: 403 Forbidden",
        mended("image/not-found", "image", "registry.test/team/app:1", "(likely)"),
        NEIGHBOUR,
        image="registry.test/taem/app:1",
    ),
    pulling(
        "and of one that is spelt as the others",
        f"{TOKEN}: 403 Forbidden",
        refused("has no pull secret", "imagePullSecrets"),
        NEIGHBOUR,
    ),
    pulling(
        "a pull secret for another registry",
        f"{TOKEN}: 401 Unauthorized",
        refused("login holds no login for registry.test"),
        LOGIN,
        **WITH_A_LOGIN,
    ),
    pulling(
        "a wrong login, in Docker's words",
        "Error response from daemon: unauthorized: incorrect username or password",
        refused("with the login in login"),
        LOGIN,
        **WITH_A_LOGIN,
    ),
    pulling(
        "a pull secret that other Pods have",
        f"{TOKEN}: 401 Unauthorized",
        Found(
            "image/unauthorized",
            "Pod/web-1-0",
            "spec.template.spec.imagePullSecrets",
            """patch deployments.apps/web -n shop --type merge -p """
            """'{"spec":{"template":{"spec":{"imagePullSecrets":[{"name":"login"}]}}}}'""",
        ),
        LOGIN,
        pod("other", RUNNING, app(image="registry.test/team/other:1") | WITH_A_LOGIN),
    ),
    *(
        pulling(
            f"a registry that is out of reach: {error}",
            f"{opening}: {error}",
            of_the_image("registry-unreachable", words)
            if "lookup" in error
            else Found("image/registry-unreachable", "Pod/web-1-0", IMAGE, ON_THE_NODE, words),
        )
        for opening, error, words in (
            (HEAD, "dial tcp: lookup registry.test on 10.0.0.2:53: no such host", "cannot resolve"),
            (HEAD, "tls: failed to verify certificate: x509: certificate has expired", "trusted TLS"),
            (
                "failed to authorize",
                "dial tcp 192.0.2.1:443: i/o timeout",
                "gets no answer from registry.test",
            ),
            ("pinging container registry registry.test", "503 Service Unavailable", "gets no answer"),
            (
                "Error response from daemon",
                "toomanyrequests: You have reached your pull rate limit",
                "too many",
            ),
        )
    ),
    *(
        pulling(f"another platform: {error}", error, of_the_image("wrong-platform", "not built for node one"))
        for error in (
            "no match for platform in manifest: not found",
            'choosing image instance: no image found in manifest list for architecture arm64, variant "v8"',
            "no matching manifest for linux/arm64/v8 in the manifest list entries",
        )
    ),
    broken(
        "a program of another platform",
        web(backing_off(ended(255))),
        of_the_image("wrong-platform", "(likely)"),
        logs={"web-1-0/app/previous": "exec /app: exec format error"},
    ),
    sound(
        "image/registry-unreachable image/wrong-platform",
        "errors that have passed",
        [*deployment("web", RUNNING), failed(f"{HEAD}: EOF")],
    ),
    *(
        pulling(
            f"the Node's own trouble is not the registry's: {error}",
            error,
            edited("status/reported", "image", "cannot be pulled"),
        )
        for error in (
            "failed to extract layer sha256:1a: mkdir /var/lib/x: permission denied",
            "failed to unpack: content digest sha256:1a: not found",
        )
    ),
    pulling(
        "their pull secret is added to its own",
        f"{TOKEN}: 401 Unauthorized",
        Found(
            "image/unauthorized",
            "Pod/web-1-0",
            "spec.template.spec.imagePullSecrets",
            """patch deployments.apps/web -n shop --type merge -p """
            """'{"spec":{"template":{"spec":{"imagePullSecrets":[{"name":"own"},{"name":"login"}]}}}}'""",
        ),
        LOGIN,
        obj("v1", "Secret", "own"),
        pod("other", RUNNING, app(image="registry.test/team/other:1") | WITH_A_LOGIN),
        imagePullSecrets=[{"name": "own"}],
    ),
]
