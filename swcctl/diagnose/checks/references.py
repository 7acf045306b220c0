"""Objects that another needs, and that are absent, unhealthy, or lack a port."""

import re
from collections.abc import Iterator
from dataclasses import replace

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import NOT_READY, Suspect, mentions, remembered
from swcctl.diagnose.findings import Finding, Follow, Hop, State, state_of
from swcctl.diagnose.links.link import Link, Role, mappings_at, text_at, value_at
from swcctl.diagnose.links.name_fields import is_of_a_pod
from swcctl.diagnose.links.references import is_built_in, is_from_a_template, may_have_links
from swcctl.diagnose.links.writers import WRITERS, secrets_written_by
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.diagnose.spelling import Names
from swcctl.model.built_in import built_in
from swcctl.model.objects import SECRET, Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health, Verdict

SERVICE = built_in("Service")
_REFUSED_FOR = re.compile(
    r'(?:serviceaccount|RuntimeClass) "([\w.-]+)" not found|no PriorityClass with name ([\w.-]+) was found'
)
_DEFAULT_ROLES = ("cluster-admin", "admin", "edit", "view")
"""The API server makes these by itself, so no set of manifests holds them."""
_ASKED_ON_ADMISSION = (".serviceAccountName", ".priorityClassName", ".runtimeClassName")
_WANTS_A_LOGIN = re.compile(r"unauthorized|authoriz|authentic|credentials|denied|\b40[13]\b", re.IGNORECASE)
_NO_LOGIN_WOULD_HELP = re.compile(
    r": not found|manifest unknown|no such host|dial tcp|x509|no match for platform|InvalidImage|NeverPull"
)


@check("reference/absent", when=When.ALWAYS)
def needs_are_unmet(suspect: Suspect, evidence: Evidence) -> Leads:
    """An object that is needed does not exist. `change` names the reference. In a dump, an object is absent
    only if the cluster says so, or if the dump holds others of its kind in that namespace."""
    for link, accounts in _needs(evidence, suspect):
        yield from fault_of(link, suspect, evidence, accounts=accounts)


@check("reference/absent", weight=Weight.HINT)
def its_template_needs_are_unmet(suspect: Suspect, evidence: Evidence) -> Leads:
    # A template matters only once Pods can be made from it, and then the Pods are more informative.
    for link in evidence.links(suspect).having(Role.NEEDED, Role.TO_START, Role.IF_MENTIONED):
        if is_of_a_pod(link.field) and _could_account_for_it(link, suspect, evidence):
            yield from fault_of(link, suspect, evidence)


@check("reference/absent")
def its_pods_are_refused(suspect: Suspect, evidence: Evidence) -> Leads:
    # The API server's refusal proves the absence, even in a dump that lacks the kind.
    named = {name for said in _REFUSED_FOR.findall(evidence.words(suspect)) for name in said if name}
    for link in evidence.links(suspect).found if named else ():
        if link.field.endswith(_ASKED_ON_ADMISSION) and link.key.name in named and not link.target:
            yield _absent(link, State.ABSENT)


@check("reference/absent-port", when=When.ALWAYS)
def service_lacks_the_port(suspect: Suspect, evidence: Evidence) -> Leads:
    """The Service exists, without the port that is asked of it. The suggested port is the one whose target
    was named in its place, or one of a like name, or the only one."""
    for link, accounts in _needs(evidence, suspect):
        if link.target and _lacks_port(link):
            ports = [port for _, port in mappings_at(link.target.body(), "spec.ports[]")]
            offered = ", ".join(
                str(port.get("port")) + (f" ({port['name']})" if port.get("name") else "") for port in ports
            )
            field, meant = f"{link.field}.port", _port_meant(link.port, ports)
            # An Ingress gives a port as a name or a number.
            if isinstance(evidence.change(suspect.obj, field).value, dict):
                field += ".number" if isinstance(link.port, int) else ".name"
            change = evidence.change(suspect.obj, field, suggested=meant)
            text = f"Ask for port {meant}" if meant else f"Name one of its ports in {change.field}"
            yield Finding(
                link.key,
                f"{link.key} has no port {link.port}, which {suspect.key} asks for; it has {offered}",
                [steps.mend(text, change, evidence)],
                change=change,
                via=link.field,
                field="spec.ports",
                reason="PortNotFound",
                accounts=accounts,
            )


def _port_meant(asked: int | str | None, ports: list[Json]) -> object:
    """The Service port that was probably intended, as a number or a name to match what was asked for."""
    near = Names(text_at(each, "name") for each in ports).closest(str(asked))
    fitting = [
        each for each in ports if each.get("targetPort") == asked or text_at(each, "name") == near
    ] or ports
    return None if fitting[1:] else fitting[0].get("port" if isinstance(asked, int) else "name")


def fault_of(
    link: Link, suspect: Suspect, evidence: Evidence, *, accounts: bool = True, is_called: bool = False
) -> Leads:
    """What is wrong with a link's target. `is_called` means that a Service's Pods matter to the suspect."""
    key, container = link.key, _container_of(link, suspect)
    if link.target:
        is_called = is_called or not accounts or suspect.key.kind.name == "APIService"
        if _is_worth_following(link, evidence.health(link.target), accounts, is_called):
            yield Follow([link.target], link.field, container=container, accounts=accounts)
    elif key.kind.name == "ClusterRole" and key.name in _DEFAULT_ROLES:
        return
    elif link.is_absent and (link.read.served or not is_built_in(key.kind)):  # kcp has no Pods or Services.
        if writers := [
            each for each in _writers(link, evidence) if evidence.health(each).health in NOT_READY
        ]:
            gap = [Hop(key, link.field, State.ABSENT)]
            yield Follow(writers, "writer", through=gap, container=container, accounts=accounts)
            return
        yield replace(_absent(link, state_of(link.read)), container=container, accounts=accounts)


def _absent(link: Link, state: State) -> Finding:
    key = link.key
    if state is State.UNSERVED:
        return Finding(key, f"{key.kind.resource} is not served", via=link.field, state=state)
    text, argv = f"Create {key}, or name one that exists", ["get", key.kind.resource]
    if key.kind.resource == "serviceaccounts":
        text, argv = "Create it", ["create", "serviceaccount", key.name]
    elif key.kind.name == "APIService":
        text = f"Install the server that provides {key.name}"
    elif "imagePullSecrets" in link.field:
        text = "Create it from a file with the registry's login"
        argv = ["create", "secret", "docker-registry", key.name, "--from-file=.dockerconfigjson=config.json"]
    step = steps.kubectl(text, key, *argv)
    return Finding(key, f"{key.in_full} does not exist", [step], via=link.field, state=state)


def _is_worth_following(link: Link, verdict: Verdict, accounts: bool, is_called: bool) -> bool:
    if link.key.kind == SERVICE:
        # A Service says nothing of its Pods. Most objects that name one would not be unready for them.
        return not _lacks_port(link) and (is_called or verdict.health in NOT_READY)
    # An object that only holds settings, such as a ProviderConfig, cannot report that its Secret is gone.
    holds_settings = accounts and verdict.reason == "Exists" and not is_built_in(link.key.kind)
    return holds_settings or (
        verdict.health in NOT_READY and (accounts or verdict.health is not Health.SUSPENDED)
    )


@remembered
def _needs(evidence: Evidence, suspect: Suspect) -> list[tuple[Link, bool]]:
    """The links that the suspect needs, each with whether it could explain the suspect's health."""
    if suspect.is_ready and is_from_a_template(suspect.obj) and not suspect.is_asked_about:
        return []  # Its owner has the same needs.
    if not may_have_links(suspect.key.kind):
        return []
    links = evidence.links(suspect)
    may_account = not (
        suspect.is_ready or suspect.verdict.causes or suspect.verdict.health is Health.SUSPENDED
    )
    accounting = list(_accounting(evidence, suspect)) if may_account else []
    return [*((link, True) for link in accounting), *((link, False) for link in links.having(Role.NEEDED))]


def _accounting(evidence: Evidence, suspect: Suspect) -> Iterator[Link]:
    links = evidence.links(suspect)
    if suspect.key.kind != POD:
        needs = links.having(Role.NEEDED, Role.TO_START, Role.IF_MENTIONED)
        yield from (
            each
            for each in needs
            if not is_of_a_pod(each.field) and _could_account_for_it(each, suspect, evidence)
        )
        return
    fitting = [
        each
        for each in links.having(Role.NEEDED, Role.TO_START, Role.CHILD)
        if _holds_up(each, suspect, evidence)
    ]
    broken = [
        each
        for each in fitting
        if each.is_absent or (each.target and evidence.health(each.target).health in NOT_READY)
    ]
    # If its status or Events name some of the broken targets, blame only those.
    yield from [each for each in broken if mentions(evidence.words(suspect), each.key.name)] or broken


def _holds_up(link: Link, pod: Suspect, evidence: Evidence) -> bool:
    """Whether the Pod is stuck at a step that takes this link."""
    name = _container_of(link, pod)
    stages = {each.stage for each in pod.standings if name in ("", each.status.name)}
    is_claim = link.key.kind.name.endswith("Claim")
    if objections := scheduler_objections(pod.obj):
        return is_claim and (
            link.is_absent or any(re.search("[Cc]laim|[Vv]olume", each) for each in objections)
        )
    if link.role is Role.TO_START and not is_claim:
        words = evidence.words(pod)
        return Stage.PULLING in stages and bool(
            _WANTS_A_LOGIN.search(words) or not _NO_LOGIN_WOULD_HELP.search(words)
        )
    if link.field == "spec.serviceAccountName" and not mentions(evidence.words(pod), "serviceaccount"):
        return False
    if name:
        return Stage.NOT_CREATED in stages or (not stages and pod.pod.status.phase != "Running")
    return stages <= {Stage.WAITING, Stage.NOT_CREATED} and pod.pod.status.phase in ("", "Pending")


def _could_account_for_it(link: Link, suspect: Suspect, evidence: Evidence) -> bool:
    words = evidence.words(suspect)
    if mentions(words, link.key.name):
        return True
    if link.role is Role.IF_MENTIONED or "is forbidden" in words:
        return False
    return not (link.field == "spec.storageClassName" and value_at(suspect.body, "spec.volumeName"))


def _container_of(link: Link, suspect: Suspect) -> str:
    if suspect.key.kind != POD or "ontainers[" not in link.field:
        return ""
    return next((each.name for each in suspect.containers if link.field.startswith(f"{each.path}.")), "")


def _lacks_port(link: Link) -> bool:
    if not (link.port and link.target and link.key.kind == SERVICE):
        return False
    ports = [port for _, port in mappings_at(link.target.body(), "spec.ports[]")]
    return bool(ports) and all(link.port not in (port.get("port"), port.get("name")) for port in ports)


def _writers(link: Link, evidence: Evidence) -> list[Object]:
    """The objects that should have written an absent Secret."""
    kinds = (evidence.catalog.named(*each) for each in WRITERS) if link.key.kind == SECRET else ()
    return [
        obj
        for kind in kinds
        if kind
        for obj in evidence.lookup(kind, link.key, secrets_written_by, link.key.name)
    ]
