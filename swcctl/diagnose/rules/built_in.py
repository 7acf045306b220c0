"""The built-in rules: one TOML file for each project, and a function where TOML cases are not enough."""

import tomllib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import msgspec

from swcctl.diagnose.rules import cluster, gateway_api, pods, workloads
from swcctl.diagnose.rules.cases import verdict_of_rule
from swcctl.diagnose.rules.status import Status
from swcctl.model.health_rules import HealthRule, HealthSettings, qualified_name
from swcctl.model.kinds import Kind
from swcctl.model.verdicts import Verdict

Rule = Callable[[Status], Verdict | None]

_FUNCTIONS: dict[str, Rule] = {
    "Pod": pods.pod,
    "Namespace": cluster.namespace,
    "ResourceQuota": cluster.resource_quota,
    "ReplicationController": workloads.replica_set,
    "ReplicaSet.apps": workloads.replica_set,
    "Deployment.apps": workloads.deployment,
    "StatefulSet.apps": workloads.stateful_set,
    "DaemonSet.apps": workloads.daemon_set,
    "Job.batch": workloads.job,
    "CronJob.batch": workloads.cron_job,
    "HorizontalPodAutoscaler.autoscaling": cluster.autoscaler,
    "PodDisruptionBudget.policy": cluster.disruption_budget,
    "Rollout.argoproj.io": workloads.rollout,
    "Workflow.argoproj.io": workloads.suspended_workflow,
    "StrimziPodSet.core.strimzi.io": workloads.pod_set,
    "MachineHealthCheck.cluster.x-k8s.io": cluster.machine_health_check,
    "Gateway.gateway.networking.k8s.io": gateway_api.gateway,
    "ListenerSet.gateway.networking.k8s.io": gateway_api.gateway,
    "XListenerSet.gateway.networking.x-k8s.io": gateway_api.gateway,
    **{
        f"{name}.gateway.networking.k8s.io": gateway_api.verdict_of_attachments
        for name in ("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute", "BackendTLSPolicy")
    },
}


@cache
def built_in_rules(kind: Kind) -> tuple[Rule, ...]:
    """The kind's built-in rules, in the order in which they are tried."""
    function = _FUNCTIONS.get(qualified_name(kind))
    if function and "." not in kind.group:
        return (function,)
    # A vendor's group has a dot, so most commands on workloads need only one of the files.
    rules = written_rules() if "." in kind.group else written_rules("kubernetes")
    written = tuple(partial(verdict_of_rule, rule) for rule in rules if rule.is_for(kind))
    return (function, *written) if function else written


@cache
def written_rules(project: str = "*") -> tuple[HealthRule, ...]:
    projects = sorted(Path(__file__).with_name("projects").glob(f"{project}.toml"))
    settings = (msgspec.convert(tomllib.loads(file.read_text("utf-8")), HealthSettings) for file in projects)
    return tuple(rule for each in settings for rule in each.health)
