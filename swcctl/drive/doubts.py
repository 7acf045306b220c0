"""Which remedies a person must confirm, because they are a judgement even if the fault is certain."""

from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.images import is_a_typo
from swcctl.diagnose.roots import RootCause
from swcctl.drive.remedies import WORKLOADS, Remedy, is_serving

_BY_CODE = {
    "image/registry-unreachable": "the registry may only be out of reach for a while",
    "image/unauthorized": "that login was made for other Pods",
}
_BY_FIELD = {
    "imagePullPolicy": "whatever a registry holds under that name would be run",
    **dict.fromkeys(
        ("whenUnsatisfiable", "minDomains", "nodeTaintsPolicy"), "its Pods would be spread less widely"
    ),
}


def doubt_about(remedy: Remedy, root: RootCause, evidence: Evidence) -> str:
    """Why a person must confirm the remedy. Empty if nobody need."""
    finding, key, asked = root.finding, remedy.obj.key, root.chain[0].key
    if finding.certainty == "likely":
        return "the finding is only likely"
    if key.place != asked.place:
        return f"it changes {key.in_full}, on which others may depend"
    if not (finding.change and finding.change.can_be_applied):
        return remedy.doubt
    if finding.change.is_a_guess:
        return "that value is a guess, which nothing in the cluster gives"
    field, suggested = finding.change.path[-1], finding.change.suggested
    if root.near_miss and not is_a_typo(root.key.name, root.near_miss.key.name):
        return f"{root.near_miss.key} has only a like name, and may be meant for something else"
    if field == "replicas" and suggested < finding.change.value:
        return "fewer Pods would serve"
    history = family.history(evidence, remedy.obj) if key.kind.resource in WORKLOADS else ()
    if finding.code == "scheduling/insufficient-resources":
        earlier = (at(each.template, finding.change.path[2:]) for each in history[:-1])
        return "" if suggested in earlier else "that is what is left on a Node, and it may need more"
    if field == "image" and history and is_serving(history[-1], remedy.obj, evidence):
        return "other Pods run the present image, and would be replaced too"
    return _BY_CODE.get(finding.code) or _BY_FIELD.get(str(field), "")
