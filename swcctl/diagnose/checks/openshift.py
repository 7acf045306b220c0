"""OpenShift repeats a fault from a workload up to its operator, ClusterOperator and ClusterVersion."""

from collections.abc import Iterable

from swcctl.diagnose.check import Leads, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.reader import side_by_side
from swcctl.diagnose.evidence.suspects import UNHEALTHY, Suspect
from swcctl.diagnose.findings import Follow
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.keys import Key
from swcctl.model.kinds import guess_kind
from swcctl.model.objects import Object

CLUSTER_VERSION, CLUSTER_OPERATOR = (
    guess_kind("config.openshift.io/v1", name, namespaced=False)
    for name in ("ClusterVersion", "ClusterOperator")
)
_OPERATED = ("operator.openshift.io", "machineconfiguration.openshift.io")


@check(on=CLUSTER_VERSION)
def its_operators_are_unhealthy(version: Suspect, evidence: Evidence) -> Leads:
    yield Follow(_unhealthy(evidence.list(CLUSTER_OPERATOR, version.key), evidence), "cluster operators")


@check()
def what_it_operates_is_unhealthy(operator: Suspect, evidence: Evidence) -> Leads:
    own = operator.key
    if own.kind != CLUSTER_OPERATOR and not own.kind.group.endswith("operator.openshift.io"):
        return
    field = "status.relatedObjects" if own.kind == CLUSTER_OPERATOR else "status.generations"
    kinds = {kind.resource: kind for kind in evidence.catalog.served}
    related: list[Object] = []
    for _, each in mappings_at(operator.body, f"{field}[]"):
        kind = kinds.get(f"{text_at(each, 'resource')}.{text_at(each, 'group')}".rstrip("."))
        # Operators list much that is only worth collecting, such as Nodes and other operators.
        if kind and (kind.group == "apps" or kind.group.endswith(_OPERATED)):
            key = Key(kind, text_at(each, "name"), own.workspace, text_at(each, "namespace"))
            everywhere = evidence.list(kind, key, everywhere=not key.namespace)
            related += [obj for obj in everywhere if key.name in ("", obj.key.name)]
    yield Follow(_unhealthy(related, evidence), field)


def _unhealthy(objects: Iterable[Object], evidence: Evidence) -> list[Object]:
    objects = list(objects)
    verdicts = side_by_side(evidence.health, objects)
    return [obj for obj, verdict in zip(objects, verdicts, strict=True) if verdict.health in UNHEALTHY]
