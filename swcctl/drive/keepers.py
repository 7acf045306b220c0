"""Finds what would revert a change made in the cluster: an owner, a GitOps tool or an autoscaler."""

from collections.abc import Iterator

from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.links.references import deployed_by, owner_of
from swcctl.drive.remedies import REPLICAS, Remedy
from swcctl.model.keys import Key
from swcctl.model.masking import masked
from swcctl.model.objects import Json, Object

_FLUX = (("HelmRelease", "helm.toolkit.fluxcd.io"), ("Kustomization", "kustomize.toolkit.fluxcd.io"))
_SCALERS = (("ScaledObject", "keda.sh"), ("HorizontalPodAutoscaler", "autoscaling"))


def keeper_of(remedy: Remedy, evidence: Evidence) -> str:
    """Who would revert the remedy, and from which source. Empty if nobody would."""
    obj = remedy.obj
    if not remedy.is_drift:
        return ""
    if makers := family.makers(evidence, obj):
        return f"its owner {makers[-1].key}" + _after(", which comes from ", _deployer(makers[-1], evidence))
    if owner := owner_of(obj):
        return f"its owner {owner.kind.lower()}/{owner.name}"
    is_of_the_scale = REPLICAS in dict(remedy.assignments)
    return next(_scalers(obj, evidence) if is_of_the_scale else iter(()), "") or _deployer(obj, evidence)


def _deployer(obj: Object, evidence: Evidence) -> str:
    labels, who = obj.meta.labels, deployed_by(obj)
    for kind, group in _FLUX:
        if name := labels.get(f"{group}/name"):
            applier = _body(kind, group, name, labels.get(f"{group}/namespace", ""), obj, evidence)
            return who + _after(", from ", _flux_source(applier, obj, evidence))
    # Argo CD before 3.0 marks what it applies with a label that others use too.
    tracked = obj.meta.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    name = (
        tracked or labels.get("argocd.argoproj.io/instance") or labels.get("app.kubernetes.io/instance", "")
    )
    kind_of_apps = evidence.catalog.named("Application", "argoproj.io") if name else None
    for app in evidence.list(kind_of_apps, obj.key, everywhere=True) if kind_of_apps else ():
        if name in (app.key.name, f"{app.key.namespace}_{app.key.name}"):
            return f"Argo CD Application {app.key.name}" + _after(", from ", _argo_source(app.body()))
    if who:
        return who + _after(", from the chart ", labels.get("helm.sh/chart", ""))
    manager = labels.get("app.kubernetes.io/managed-by", "")
    return manager if manager.endswith(("operator", "controller")) else ""


def _flux_source(applier: Json, beside: Object, evidence: Evidence) -> str:
    fields = ("spec.sourceRef", "spec.chart.spec.sourceRef", "spec.chartRef")
    reference = next((each for field in fields for _, each in mappings_at(applier, field)), None)
    if reference is None:
        return ""
    kind, name = text_at(reference, "kind"), text_at(reference, "name")
    namespace = text_at(reference, "namespace") or text_at(applier, "metadata.namespace")
    source = _body(kind, "source.toolkit.fluxcd.io", name, namespace, beside, evidence)
    within = text_at(applier, "spec.path") or text_at(applier, "spec.chart.spec.chart")
    return _place(within, text_at(source, "spec.url") or f"{kind} {name}")


def _argo_source(app: Json) -> str:
    sources = (each for field in ("spec.source", "spec.sources[]") for _, each in mappings_at(app, field))
    return " and ".join(
        _place(text_at(each, "path") or text_at(each, "chart"), text_at(each, "repoURL")) for each in sources
    )


def _scalers(workload: Object, evidence: Evidence) -> Iterator[str]:
    key = workload.key
    for kind in filter(None, (evidence.catalog.named(*each) for each in _SCALERS)):
        for scaler in evidence.list(kind, key):
            target = (text_at(scaler.body(), f"spec.scaleTargetRef.{field}") for field in ("kind", "name"))
            is_its = (next(target) or "Deployment", next(target)) == (key.kind.name, key.name)
            # A plain autoscaler leaves alone what is at zero.
            if is_its and (kind.group != "autoscaling" or workload.body()["spec"]["replicas"]):
                yield f"the autoscaler {scaler.key}"


def _body(kind: str, group: str, name: str, namespace: str, beside: Object, evidence: Evidence) -> Json:
    served = evidence.catalog.named(kind, group)
    found = evidence.get(Key(served, name, beside.key.workspace, namespace)) if served else None
    return found.body() if found else {}


def _place(within: str, repository: str) -> str:
    return masked(f"{within} in {repository}" if within else repository)


def _after(joint: str, words: str) -> str:
    return f"{joint}{words}" if words else ""
