"""Write a Kubernetes controller as one typed function.

    @sdk.controller(Website, owns=[sdk.Deployment])
    def reconcile(ctx: sdk.Context, site: Website) -> sdk.Result:
        deployment = ctx.own(sdk.Deployment, site.name, spec=...)
        return sdk.ready_when(deployment)

The function writes nothing. It states what it wants, and swcctl makes it so. The names below are public, and
keep working in later releases. The modules that define them are not.
"""

from swcctl.model.conditions import Condition
from swcctl.model.verdicts import Health
from swcctl.runtime.options import SettingsGroup as Settings
from swcctl.sdk.client import Client
from swcctl.sdk.context import Context
from swcctl.sdk.decorator import controller
from swcctl.sdk.external import External
from swcctl.sdk.fields import Fields, field, limits, rule
from swcctl.sdk.hooks import ExternalContext
from swcctl.sdk.kinds import (
    ConfigMap,
    CronJob,
    DaemonSet,
    Deployment,
    Ingress,
    Job,
    Namespace,
    PersistentVolumeClaim,
    Pod,
    Secret,
    Service,
    ServiceAccount,
    StatefulSet,
)
from swcctl.sdk.once import Action
from swcctl.sdk.probes import Probe
from swcctl.sdk.resource import Resource
from swcctl.sdk.results import Result, blocked, failed, progressing, ready, ready_when, suspended, waiting_for

__all__ = [
    "Action",
    "Client",
    "Condition",
    "ConfigMap",
    "Context",
    "CronJob",
    "DaemonSet",
    "Deployment",
    "External",
    "ExternalContext",
    "Fields",
    "Health",
    "Ingress",
    "Job",
    "Namespace",
    "PersistentVolumeClaim",
    "Pod",
    "Probe",
    "Resource",
    "Result",
    "Secret",
    "Service",
    "ServiceAccount",
    "Settings",
    "StatefulSet",
    "blocked",
    "controller",
    "failed",
    "field",
    "limits",
    "progressing",
    "ready",
    "ready_when",
    "rule",
    "suspended",
    "waiting_for",
]
