"""The Operator Lifecycle Manager reports one failed install on many objects. These lead to the first."""

from collections.abc import Iterator

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leftovers import OLM, order_of_making, original_of
from swcctl.diagnose.evidence.suspects import BROKEN, UNHEALTHY, Suspect
from swcctl.diagnose.findings import Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.keys import Key
from swcctl.model.kinds import guess_kind
from swcctl.model.objects import Object
from swcctl.model.verdicts import Health

VERSION, SUBSCRIPTION, PLAN, CATALOG = (
    guess_kind(f"{OLM}/v1alpha1", name, namespaced=True)
    for name in ("ClusterServiceVersion", "Subscription", "InstallPlan", "CatalogSource")
)


@check("status/reported", on=VERSION, when=When.ALWAYS & ~When.READY, weight=Weight.OUTSIDE)
def it_is_a_copy(version: Suspect, evidence: Evidence) -> Leads:
    if not (key := original_of(version.obj)):
        return
    original = evidence.get(key)
    if original and evidence.health(original).health in UNHEALTHY:
        yield Follow([original], "copy of")
        return
    step = steps.kubectl("See what the original says", key, "describe", steps.target(key))
    message = f"it is a copy of {key.in_full}, whose phase was {text_at(version.body, 'status.phase')}"
    yield Finding(version.key, message, [step], same_as=key, is_passing=original is not None)


@check(on=VERSION, weight=Weight.OUTSIDE)
def its_plan_has_failed(version: Suspect, evidence: Evidence) -> Leads:
    plans = evidence.lookup(PLAN, version.key, _by_what_it_installs, version.key.name)
    if plans and evidence.health(latest := max(plans, key=order_of_making)).health in BROKEN:
        yield Follow([latest], "installed by")


@check("status/reported", on=VERSION, weight=Weight.HINT)
def its_requirements_are_unmet(version: Suspect, evidence: Evidence) -> Leads:
    unmet = [
        f"{text_at(each, 'kind')} {text_at(each, 'name')} is {status}"
        for _, each in mappings_at(version.body, "status.requirementStatus[]")
        if (status := text_at(each, "status")) != "Present"
    ]
    if unmet and version.verdict.health is Health.BLOCKED:
        key = version.key
        step = steps.kubectl("See whether an InstallPlan should have made them", key, "get", PLAN.resource)
        yield Finding(key, f"its requirements are not met: {'; '.join(unmet[:3])}", [step])


@check(on=SUBSCRIPTION)
def what_it_installs_with_is_broken(subscription: Suspect, evidence: Evidence) -> Leads:
    own, body = subscription.key, subscription.body
    named = {
        "spec.source": (CATALOG, text_at(body, "spec.sourceNamespace")),
        "status.installPlanRef.name": (PLAN, own.namespace),
        "status.currentCSV": (VERSION, own.namespace),
    }
    keys = [
        (field, Key(kind, text_at(body, field), own.workspace, namespace))
        for field, (kind, namespace) in named.items()
    ]
    # One catalog that is down stops the resolution of every Subscription that can see it.
    keys += [
        (path, Key(CATALOG, text_at(each, "name"), own.workspace, text_at(each, "namespace")))
        for path, each in mappings_at(body, "status.catalogHealth[].catalogSourceRef")
        if f"{text_at(each, 'name')}/{text_at(each, 'namespace')}" in subscription.verdict.message
    ]
    for field, key in keys:
        found = evidence.get(key) if key.name and key.namespace else None
        if found and evidence.health(found).health in BROKEN:
            yield Follow([found], field)


def _by_what_it_installs(plan: Object) -> Iterator[str]:
    names = value_at(plan.body(), "spec.clusterServiceVersionNames")
    yield from map(str, names) if isinstance(names, list) else ()
