"""What to do about a Pod that is at fault, by where it is stuck."""

import re

from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.next_steps import Steps, change, source_of, target
from swcctl.diagnose.pod_faults import PodFault, Stage
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Kubectl

_TAINTS = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key"
_SCHEDULING = (
    ("Insufficient|Too many pods", "See what each Node has left to give", ("describe", "nodes")),
    ("affinity|selector", "Compare its selector with the Nodes' labels", ("get", "nodes", "--show-labels")),
    (
        "taint|unschedulable",
        "Compare its tolerations with the Nodes' taints",
        ("get", "nodes", "-o", _TAINTS),
    ),
    ("", "See which Nodes there are", ("get", "nodes", "-o", "wide")),
)
_RESOURCES_CAN_BE_SET = ("Deployment", "StatefulSet", "DaemonSet")
_NOT_FOUND = re.compile(r'(secret|configmap) "([\w.-]+)" not found')


async def steps_for_pod(reader: LinkReader, links: Links, fault: PodFault, words: str = "") -> Steps:
    pod, (stage, container, restarted) = links.obj.key, fault
    source, cluster = await source_of(reader, links.obj), Key(POD, "", pod.workspace)
    log = Kubectl(pod, ("logs", pod.name, "-c", container, *(["--previous"] if restarted else [])))
    last_words = Advice("Read what the container printed before it ended", log)
    match stage:
        case Stage.CRASHING:
            return (last_words,)
        case Stage.OUT_OF_MEMORY:
            return (*_more_memory(links.body, container, source), last_words)
        case Stage.INITIALISING:
            return (Advice("Read its log, to see what it waits for", log),)
        case Stage.PROBING:
            return (Advice("Read its log, to see why its probes fail", log),)
        case Stage.PULLING:
            return change(f"Correct the image of container {container}, or its pull secret", source), *_undo(
                source
            )
        case Stage.STARTING if absent := _NOT_FOUND.search(words):
            return (change(f"Create {absent[1]}/{absent[2]}, or name one that exists", source),)
        case Stage.SCHEDULING:
            text, argv = next(
                (text, argv) for pattern, text, argv in _SCHEDULING if re.search(pattern, words)
            )
            return Advice(text, Kubectl(cluster, argv)), change("Or change what the Pod asks for", source)
        case Stage.EVICTED if node := text_at(links.body, "spec.nodeName"):
            return (Advice("See what its Node is short of", Kubectl(cluster, ("describe", f"node/{node}"))),)
    return ()


def _more_memory(body: Json, container: str, source: Object) -> Steps:
    specs = (spec for _, spec in mappings_at(body, "spec.containers[]") if spec.get("name") == container)
    limit = re.fullmatch(r"(\d{1,15})([A-Za-z]*)", text_at(next(specs, {}), "resources.limits.memory"))
    if not limit:
        return ()
    text, key = f"Raise its memory limit, which is {limit[0]}", source.key
    if key.kind.group != "apps" or key.kind.name not in _RESOURCES_CAN_BE_SET:
        return (change(text, source),)
    doubled = f"--limits=memory={int(limit[1]) * 2}{limit[2]}"
    return (Advice(text, Kubectl(key, ("set", "resources", target(key), "-c", container, doubled))),)


def _undo(source: Object) -> Steps:
    revision, key = source.meta.annotations.get("deployment.kubernetes.io/revision", "1"), source.key
    if key.kind.name != "Deployment" or revision == "1":
        return ()
    return (Advice("Or go back to the last revision", Kubectl(key, ("rollout", "undo", target(key)))),)
