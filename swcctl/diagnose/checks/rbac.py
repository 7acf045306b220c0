"""Calls to the API server that RBAC refuses."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, When, check
from swcctl.diagnose.evidence.accounts import account_of
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import plain, quoted
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import is_name, mappings_at, text_at
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Advice

_FORBIDDEN = re.compile(
    r'User \\*"system:serviceaccount:([\w.-]+):([\w.-]+)\\*" cannot (\w+) resource \\*"(\w[\w./-]*)\\*"'
    r' in API group \\*"([\w.-]*)\\*"(?: in the namespace \\*"(\w[\w-]*))?'
)
_LAST_LINES = 30
_BINDINGS = (built_in("RoleBinding"), built_in("ClusterRoleBinding"))


class Refusal(NamedTuple):
    verb: str
    resource: str
    group: str
    namespace: str
    """Blank for the whole cluster."""

    @property
    def qualified(self) -> str:
        """The resource as kubectl takes it, such as `deployments.apps/scale`."""
        name, slash, part = self.resource.partition("/")
        return f"{name}.{self.group}".rstrip(".") + slash + part


@check("call/forbidden", on=CONTAINER, when=When.RUNNING)
def rbac_refuses_it(container: Container, evidence: Evidence) -> Leads:
    """RBAC refuses the workload's service account, as its log says. The finding names the rule that is
    lacking, and its steps grant it. It ends once a role allows the request. A container that is ready is read
    only with `--logs all`."""
    if not (told := account_of(container, evidence)):
        return
    pod, source, lines = container.pod, told.source, told.lines
    said = [(found, line) for line in reversed(lines[-_LAST_LINES:]) if (found := _FORBIDDEN.search(line))]
    for found, line in (each for each in said if each[0][1] == pod.key.namespace):
        account = Key(built_in("ServiceAccount"), found[2], pod.key.workspace, pod.key.namespace)
        refusal = Refusal(found[3], found[4], found[5], found[6] or "")
        roles = list(_roles(evidence, account, refusal.namespace))
        if any(_allows(rule, refusal) for role in roles for _, rule in mappings_at(role.body(), "rules[]")):
            continue
        # A client that lists to fill a cache will also need to watch.
        verbs = ["list", "watch"] if refusal.verb == "list" else [refusal.verb]
        where = f"in namespace {refusal.namespace}" if refusal.namespace else "across the cluster"
        held = [
            Clue(
                "spec",
                role.key,
                f"{role.key} allows only {', '.join(_texts(rule, 'verbs'))} on {refusal.qualified}",
            )
            for role in roles
            for _, rule in mappings_at(role.body(), "rules[]")
            if _is_about(rule, refusal) and not rule.get("resourceNames")
        ]
        yield Finding(
            pod.key,
            f"its service account {account.name} may not {refusal.verb} {refusal.qualified} {where}",
            _grant(account, refusal, verbs),
            evidence=[Clue("log", source, quoted(plain(line))), *held[:1]],
            reason="Forbidden" if told.word is None else told.word,
            accounts=told.accounts,
        )
        return


def _grant(account: Key, refusal: Refusal, verbs: Sequence[str]) -> list[Advice]:
    """Steps that grant the verbs through a new role.

    An existing role may be shared, or be reset by its installer.
    """
    role = "role" if refusal.namespace else "clusterrole"
    place = Key(account.kind, "", account.workspace, refusal.namespace)
    owner = account.name if refusal.namespace == account.namespace else f"{account.namespace}-{account.name}"
    name = f"{owner}-{refusal.verb}-{refusal.resource.replace('/', '-')}"
    rule = (f"--verb={','.join(verbs)}", f"--resource={refusal.qualified}")
    binding = (f"--{role}={name}", f"--serviceaccount={account.namespace}:{account.name}")
    return [
        steps.kubectl(
            "If it should be allowed to, make a role with that rule", place, "create", role, name, *rule
        ),
        steps.kubectl("And bind it to the account", place, "create", f"{role}binding", name, *binding),
    ]


def _roles(evidence: Evidence, account: Key, namespace: str) -> Iterator[Object]:
    """The roles that are bound to the service account by name, and that apply in the namespace."""
    place = Key(account.kind, "", account.workspace, namespace)
    for kind in _BINDINGS if namespace else _BINDINGS[1:]:
        for binding in evidence.lookup(kind, place, _by_account, (account.namespace, account.name)):
            of, name = (text_at(binding.body(), f"roleRef.{each}") for each in ("kind", "name"))
            if of in ("Role", "ClusterRole") and is_name(name):
                key = Key(built_in(of), name, account.workspace, namespace if of == "Role" else "")
                yield from filter(None, [evidence.get(key)])


def _by_account(binding: Object) -> Iterator[Hashable]:
    for _, subject in mappings_at(binding.body(), "subjects[]"):
        if subject.get("kind") == "ServiceAccount":
            yield text_at(subject, "namespace") or binding.key.namespace, text_at(subject, "name")


def _allows(rule: Json, refusal: Refusal) -> bool:
    has_the_verb = not {refusal.verb, "*"}.isdisjoint(_texts(rule, "verbs"))
    return has_the_verb and _is_about(rule, refusal) and not rule.get("resourceNames")


def _is_about(rule: Json, refusal: Refusal) -> bool:
    wanted = {"resources": refusal.resource, "apiGroups": refusal.group}
    return all(not {value, "*"}.isdisjoint(_texts(rule, name)) for name, value in wanted.items())


def _texts(rule: Json, name: str) -> list[str]:
    return list(map(str, rule[name])) if isinstance(rule.get(name), list) else []
