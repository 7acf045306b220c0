"""A HorizontalPodAutoscaler that cannot work out how many replicas it wants."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.evidence.changes import as_path, at
from swcctl.diagnose.evidence.events import status_words
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, has_finished
from swcctl.diagnose.findings import Change, Clue, Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.built_in import built_in
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Advice

AUTOSCALER, API_SERVICE = built_in("HorizontalPodAutoscaler"), built_in("APIService")
_CANNOT_FETCH = re.compile(r"(unable to fetch metrics|no metrics returned) from (\w+) metrics API:? ?(.*)")
_IS_NOT_SERVED = re.compile(r"could not find the requested resource|no custom metrics API|no known available")
_NO_REQUEST = re.compile(r"missing (?:pod-level )?request for")
_APIS = {
    "resource": ("metrics.k8s.io", "metrics-server"),
    "custom": ("custom.metrics.k8s.io", "an adapter for your monitoring system"),
    "external": ("external.metrics.k8s.io", "KEDA or an adapter for your monitoring system"),
}
"""For each metrics API, as the controller names it: its group, and what usually serves it."""
_METRICS_OF = {"custom": ("pods", "object"), "external": ("external",)}
_TO_START_WITH = {"cpu": "100m", "memory": "128Mi"}


class _Share(NamedTuple):
    """A metric whose target is a percentage of a request."""

    path: str
    resource: str
    percent: object = None
    container: str = ""


@check("autoscaler/no-metrics", on=AUTOSCALER, weight=Weight.OUTSIDE)
def it_gets_no_metrics(autoscaler: Suspect, evidence: Evidence) -> Leads:
    """Nothing serves the metrics API that the autoscaler asks, or that API fails or lacks the metric. If its
    APIService is unavailable, the cause is whatever is wrong behind that."""
    said = _CANNOT_FETCH.search(status_words(autoscaler))
    # A Pod that has just started has no resource metrics yet.
    if not said or said[2] not in _APIS or (said[2] == "resource" and said[1].startswith("no metrics")):
        return
    key, (group, server) = autoscaler.key, _APIS[said[2]]
    registered = evidence.lookup(API_SERVICE, key, _by_group, group)
    if down := [each for each in registered if evidence.health(each).health in BROKEN]:
        yield Follow(down, "metrics")
        return
    clues = [Clue("status", key, said[0])]
    if not registered and _IS_NOT_SERVED.search(said[3]):
        step = steps.on_the_cluster(f"Install {server}, and see that it registers", key, "get", "apiservices")
        message = f"it cannot scale, since nothing serves {group}"
        yield Finding(key, message, [step], evidence=clues, same_as=(key.workspace, group))
        return
    named = (
        evidence.change(autoscaler.obj, f"{path}.name")
        for source in _METRICS_OF.get(said[2], ())
        for path, metric in mappings_at(autoscaler.body, f"spec.metrics[].{source}.metric")
        if (name := text_at(metric, "name")) and name in status_words(autoscaler)
    )
    change = next(named, None) if "could not find" in said[3] or not said[3] else None
    version = registered[0].key.name.partition(".")[0] if registered else "v1beta1"
    yield Finding(
        key,
        f"it cannot scale, since {group} "
        + (f"has no metric {change.value}" if change else "does not answer"),
        [steps.on_the_cluster("See what it offers", key, "get", "--raw", f"/apis/{group}/{version}")],
        change=change,
        evidence=clues,
        same_as=None if change else (key.workspace, group),
    )


def _by_group(api_service: Object) -> list[str]:
    return [api_service.key.name.partition(".")[2]]


@check("autoscaler/no-requests", on=AUTOSCALER)
def a_container_has_no_request(autoscaler: Suspect, evidence: Evidence) -> Leads:
    """The autoscaler's target is a percentage of a request that a container, perhaps an injected one, does
    not make. It is a warning while a lack of metrics hides it."""
    words, links = status_words(autoscaler), evidence.links(autoscaler).found
    target = next((each.target for each in links if each.field.startswith("spec.scaleTargetRef")), None)
    is_said = bool(_NO_REQUEST.search(words))
    if target is None or not (is_said or _CANNOT_FETCH.search(words)):
        return
    selector = value_at(target.body(), "spec.selector")
    pods = evidence.pods(target.key, selector) if isinstance(selector, dict) else ()
    living = (each for each in pods if not has_finished(each))
    pod = max(living, key=lambda each: each.key.name in words, default=None)
    holder, path = (pod, "spec") if pod else (target, "spec.template.spec")
    lacking = (
        (share, name, place)
        for share in _shares(autoscaler.body)
        for name, place in _without_a_request(share, holder.body(), path)
    )
    if not (found := next(lacking, None)):
        return
    share, name, place = found
    change = evidence.change(holder, f"{place}.resources.requests", share.resource)
    if change.value is not None:
        return  # The template is mended, and its Pods are yet to be replaced.
    is_injected = holder is pod and change.key == pod.key
    step = _to_request(name, share, change, evidence)
    own = [text_at(each, "name") for _, each in mappings_at(target.body(), "spec.template.spec.containers[]")]
    if is_injected and own and share.path and not share.container and not evidence.owners(autoscaler.obj):
        change = _to_measure_only(own[0], share, autoscaler.obj, evidence)._replace(is_a_guess=len(own) > 1)
        text = f"Scale by container {own[0]} alone, or have the injector set a request"
        step = steps.mend(text, change, evidence)
    yield Finding(
        autoscaler.key,
        f"it scales {target.key} by a percentage of the {share.resource} request, and"
        f" {'the injected ' if is_injected else ''}container {name} makes none",
        [step],
        change=change,
        evidence=[] if is_said else [Clue("spec", holder.key, f"container {name} has no such request")],
        accounts=is_said,
    )


def _shares(autoscaler: Json) -> Iterator[_Share]:
    if not value_at(autoscaler, "spec.metrics"):
        yield _Share("", "cpu")  # The default, and all that autoscaling/v1 has.
    for path, metric in mappings_at(autoscaler, "spec.metrics[]"):
        source = metric.get("resource") or metric.get("containerResource")
        if percent := value_at(source, "target.averageUtilization"):
            yield _Share(path, text_at(source, "name"), percent, text_at(source, "container"))


def _without_a_request(share: _Share, body: Json, path: str) -> Iterator[tuple[str, str]]:
    """The name and path of each container that lacks the request.

    Native sidecars count, and a Pod-level request covers all containers.
    """
    if not share.container and at(body, as_path(f"{path}.resources.requests", share.resource)):
        return
    for among in ("containers", "initContainers"):
        for place, each in mappings_at(body, f"{path}.{among}[]"):
            name, counts = (
                text_at(each, "name"),
                among == "containers" or each.get("restartPolicy") == "Always",
            )
            # A limit is also the request, where none is given.
            amounts = (at(each, ("resources", which, share.resource)) for which in ("requests", "limits"))
            if counts and share.container in ("", name) and all(amount is None for amount in amounts):
                yield name, place


def _to_request(container: str, share: _Share, change: Change, evidence: Evidence) -> Advice:
    text, amount = (
        f"Request the {share.resource} that {container} usually takes",
        _TO_START_WITH.get(share.resource),
    )
    if change.made_by or change.key.kind.group != "apps" or not amount:
        return steps.mend(text, change, evidence)
    argv = (
        "set",
        "resources",
        steps.target(change.key),
        "-c",
        container,
        f"--requests={share.resource}={amount}",
    )
    return steps.kubectl(f"{text}, such as {amount}", change.key, *argv)


def _to_measure_only(container: str, share: _Share, autoscaler: Object, evidence: Evidence) -> Change:
    change = evidence.change(autoscaler, f"{share.path}.type", suggested="ContainerResource")
    target, metric = {"type": "Utilization", "averageUtilization": share.percent}, change.path[:-1]
    source = {"name": share.resource, "container": container, "target": target}
    return change._replace(also=[((*metric, "containerResource"), source), ((*metric, "resource"), None)])
