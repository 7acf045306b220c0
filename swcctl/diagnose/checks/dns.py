"""Callers that cannot resolve the cluster's names."""

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.call_faults import CALLERS, Obstacle, call_faults
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.resolvers import cluster_dns
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Finding
from swcctl.model.pods import POD


@check("call/dns", on=CALLERS, when=When.RUNNING)
def it_asks_another_resolver(caller: Suspect, evidence: Evidence) -> Leads:
    """The Pod calls a Service by name, and its `dnsPolicy`, `dnsConfig` or `hostNetwork` sends the question
    elsewhere than to the cluster's DNS."""
    found = sorted(
        call_faults(evidence, caller, Obstacle.RESOLVER), key=lambda each: (not each.accounts, not each.clues)
    )
    # A client of the API server is given its address too, so there only an error shows that the name is used.
    found = [
        each
        for each in found
        if each.clues or not (each.call and each.call.address.host.startswith("kubernetes.default"))
    ]
    for each in found[:1]:
        if not (resolver := each.resolver):
            continue
        change = evidence.change(caller.obj, f"{each.caller.path}.dnsPolicy", suggested=resolver.policy)
        if change.value == "None":  # Under any other policy, its nameservers would be added to the cluster's.
            change = change._replace(also=[((*change.path[:-1], "dnsConfig"), None)])
        yield Finding(
            caller.key,
            f"it cannot resolve {each.call.address.host if each.call else 'names'}: {resolver.why}",
            [steps.mend("Use the cluster's DNS", change, evidence)],
            change=change,
            evidence=each.clues,
            certainty="certain" if each.clues else "likely",
            field=change.field,
            reason=each.reason("NoClusterDNS"),
            accounts=each.accounts,
            same_as=change.key,
        )


@check("call/dns", on=POD, when=When.RUNNING)
def a_name_that_exists_does_not_resolve(pod: Suspect, evidence: Evidence) -> Leads:
    """Or a Pod's log says that the name of a sound Service does not resolve.

    If the cluster's DNS Pods are down, they are the cause instead.
    """
    for each in call_faults(evidence, pod, Obstacle.NO_ANSWER)[:1]:
        if not (call := each.call):
            continue
        dns = cluster_dns(evidence, pod.key)
        resolv = ("exec", pod.key.name, "-c", each.container, "--", "cat", "/etc/resolv.conf")
        advice = [steps.kubectl("Read the DNS server's log", dns.key, "logs", str(dns.key))] if dns else []
        yield Finding(
            pod.key,
            f"it cannot resolve {call.address.host}, though {call.key} exists",
            advice or [steps.kubectl("See which resolver it asks", pod.key, *resolv)],
            evidence=each.clues,
            certainty="likely",
            reason=each.reason("NoClusterDNS"),
            container=each.container,
            accounts=each.accounts,
        )
