"""Kinds that have no rule. Most rows have the shape of some operator's status, under another name."""

from functools import partial

import pytest

from swcctl.diagnose.rules.words import health_of_phase
from tests.diagnose.rules.examples import body, check, conditions, judge, table

widget = partial(body, "Widget.example.com")
run = partial(body, "PipelineRun.example.com")
SIZED = {"size": 1}
HELD = {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/keep"]}


def history(*types):
    return [
        {"type": each, "status": "True", "lastTransitionTime": f"2026-01-0{day}T00:00:00Z"}
        for day, each in enumerate(types, 1)
    ]


@table(
    (widget("Ready=True"), "ready Ready"),
    (widget("ready=true"), "ready ready"),
    (widget(conditions=[{"type": "Ready", "status": True}]), "ready Ready"),
    (widget(conditions={"Ready": {"status": "False", "reason": "Denied"}}), "failed Denied"),
    (widget(conditionedStatus={"conditions": conditions("Ready=True")}), "ready Ready"),
    (widget("Ready=False"), "progressing NotReady"),
    (widget("Ready=Unknown/Reconciling"), "progressing Reconciling"),
    (widget("Ready=False/UpdateFailed: no quota"), "failed UpdateFailed: no quota"),
    (widget("Ready=False/DependencyNotFound"), "blocked DependencyNotFound"),
    (widget("Ready=False/Odd: could not reach it"), "failed Odd"),
    (widget("Ready=False/Waiting: could not reach it yet"), "progressing Waiting"),
    (widget("Ready=False/Paused"), "suspended Paused"),
    (widget("Ready=Maybe", "Odd=True/Why"), "unknown NotReady: Ready is Maybe | Odd is True (Why)"),
    (widget(conditions=conditions("Ready=False/Odd", severity="Error")), "failed Odd"),
    (widget(conditions=conditions("Ready=False/NotFound", severity="Info")), "progressing NotFound"),
    (run("Succeeded=Unknown/Running"), "progressing Running"),
    (run("Succeeded=False/Cancelled"), "failed Cancelled"),
    (run("Created=True", "Running=True"), "progressing Running"),
    (run("Created=True", "Running=False", "Succeeded=True"), "ready Succeeded"),
    (widget("Available=True", "Degraded=False", "Progressing=False", "Upgradeable=False"), "ready Available"),
    (widget("Available=True", "Degraded=True/RouteDown"), "failed RouteDown"),
    (widget("Available=True", "Progressing=True/Upgrading"), "progressing Upgrading"),
    (widget("Available=True", "Progressing=True/NewReplicaSetAvailable"), "ready Available"),
    (
        widget("Available=True", "Progressing=False/ProgressDeadlineExceeded"),
        "failed ProgressDeadlineExceeded",
    ),
    (widget("Ready=True", "Synced=False/ReconcileError"), "failed ReconcileError"),
    (widget("Ready=True", "Synced=False/ReconcilePaused"), "suspended ReconcilePaused"),
    (widget("Ready=True", "BackupReady=False/NotConfigured"), "ready Ready"),
    (widget("Ready=True", "StorageReady=False"), "progressing NotStorageReady"),
    (widget("Ready=True", "Active=False/NoTraffic", "Drifted=True"), "ready Ready"),
    (widget("Ready=True", "DeadLetterSinkResolved=True", "FailureDomainsReady=True"), "ready Ready"),
    (widget("Ready=True", "NoErrors=True"), "ready Ready"),
    (widget("Ready=True", "Odd=True/Violations"), "unknown Violations"),
    (widget("Updated=True", "Updating=False", "Degraded=False", "UpgradeAvailable=False"), "ready Updated"),
    (widget("X.ResourceSynced=False", "X.Terminal=True: bad name"), "failed X.Terminal: bad name"),
    (widget("X.ResourceSynced=False"), "progressing NotX.ResourceSynced"),
    (widget("NotReady=True/TimeoutException"), "failed TimeoutException"),
    (widget("Hibernated=True", "Ready=False"), "suspended Hibernated"),
    (widget("initializing=True", "error=True", "initializing=True", "ready=True"), "ready ready"),
    (widget("ready=True", "error=True", "ready=True", "error=True"), "failed error"),
    (widget(state="ready", conditions=history("initializing", "Error", "ready")), "ready ready"),
    (widget(state="ready", conditions=history("Degraded", "ready")), "failed Degraded"),
    (widget("Admitted=True", "Finished=True/Failed"), "failed Failed"),
    (widget("Admitted=True", "Finished=True/Succeeded"), "ready Admitted"),
    (run("Ready=True", "Completed=True/Failed"), "failed Failed"),
    (run("Completed=True/Failed"), "failed Failed"),
    (widget("X.ResourceSynced=True", instanceStatus="storage-full"), "failed StorageFull"),
    (widget("Failed=False"), "unknown Unrecognized: Failed is False"),
    (widget("Odd=True/Why: because"), "unknown Unrecognized: Odd is True (Why): because"),
)
def test_conditions(manifest, expected):
    check(manifest, expected)


@table(
    (widget("Ready=True", "NFSClientInstalled=False/NFSClientIsNotFound"), "unknown NFSClientIsNotFound"),
    (widget("Ready=True", "NFSClientInstalled=False/NotFound: failed to mount"), "blocked NotFound"),
    (widget("Ready=False", "NFSClientInstalled=False/NotFound"), "blocked NotFound"),
    (widget("Ready=True", "AgentVersionNotSupported=True"), "unknown AgentVersionNotSupported"),
    (widget("ModuleMissing=True", phase="Running"), "unknown ModuleMissing"),
    (widget("ModuleMissing=True/LoadFailed", phase="Running"), "blocked LoadFailed"),
    (widget("Ready=True", "InvalidFieldWarning=True"), "unknown InvalidFieldWarning"),
    (widget("Ready=True", "BackupReady=Unknown/InspectionFailed"), "unknown InspectionFailed"),
    (widget("Ready=True", "BackupSucceeded=False/NeverRun"), "unknown NeverRun"),
    (widget("Ready=True", "BackupSucceeded=False/BackupFailed"), "failed BackupFailed"),
    (widget(conditions=history("Error", "Ready")), "unknown Error"),
    (widget(conditions=history("Ready", "Error")), "failed Error"),
    (widget(conditions=history("Degraded", "Available")), "failed Degraded"),
    (
        widget(
            conditions=conditions("Ready=True", observedGeneration=2)
            + conditions("Stalled=True", observedGeneration=1)
        ),
        "unknown Stalled",
    ),
    (run("Succeeded=False", "Failed=False"), "progressing NotSucceeded"),
    (widget("Deployed=True", "Upgradeable=False/UnsupportedOverrides"), "unknown UnsupportedOverrides"),
    (widget("Deployed=True", "Throttled=False/ErrorCleared"), "ready Deployed"),
    (widget("Deployed=True", "Throttled=False/ErrorNotCleared"), "failed ErrorNotCleared"),
    (widget("Ready=True", "FailureDomainSpread=True", "DeadLetterQueue=True"), "ready Ready"),
    (widget(status="3 succeeded, 0 failed"), "ready Succeeded"),
    (widget(status="0 succeeded, 10 failed"), "failed Failed"),
    (widget(phase="Running", error="none"), "ready Running"),
    (widget(currentState="Running", previousState="Error"), "ready Running"),
    (widget(failedAttempts=2), "unknown FailedAttempts"),
)
def test_what_is_too_little_to_call_it_broken(manifest, expected):
    check(manifest, expected)


@table(
    (widget("Available=True", phase="FailedOver"), "ready Available"),
    (widget(phase="FailingOver"), "progressing FailingOver"),
    (widget(phase="FailoverFailed"), "failed FailoverFailed"),
    (widget("Ready=True", "ErrorReportingEnabled=True", "CriticalAddonsRolledOut=True"), "ready Ready"),
    (widget("Ready=True", "ExpiredBackupsDeleted=True", "RecoveredFromFailure=True"), "ready Ready"),
    (widget(phase="DeletingExpiredBackups"), "progressing DeletingExpiredBackups"),
    (widget(phase="DeletingFailed"), "failed DeletingFailed"),
    (widget(status="Connected to red-cluster.example.com"), "ready ConnectedToRedClusterExampleCom"),
    (widget(status="Healthy, failed nodes: none"), "ready Healthy"),
    (widget(status="Lost db.example.com"), "failed LostDbExampleCom"),
    (widget("Ready=False/Odd: 0 failed, 2 to go"), "progressing Odd"),
    (widget("Ready=False/Odd: 10 failed, 2 to go"), "failed Odd"),
    (widget("Ready=False/Odd: choosing a failure domain"), "progressing Odd"),
    (widget(phase="Running", errorMessage="N/A", failureReason="NoError", error="OK"), "ready Running"),
    (widget(severity="error", unhealthyThreshold=3), "unknown Unrecognized"),
)
def test_a_word_of_trouble_that_tells_of_none(manifest, expected):
    check(manifest, expected)


@table(
    (widget("Ready=False/PodNotFound", phase="Stopped"), "suspended Stopped"),
    (widget("Healthy=False/NoReplicas", phase="Hibernated"), "suspended Hibernated"),
    (widget("Ready=False/DiskCorrupted", phase="Stopped"), "failed DiskCorrupted"),
    (widget("Healthy=False/ScaledToZero"), "suspended ScaledToZero"),
    (widget("Healthy=False/Unknown"), "unknown Unknown"),
    (widget("Ready=True", "CertificateValid=False/NotUsed"), "ready Ready"),
    (widget("Deployed=True", "MemoryPressure=False/BelowCriticalThreshold"), "ready Deployed"),
    (run("Running=False/PodFailed", "Succeeded=True"), "ready Succeeded"),
    (run("Running=False/PodFailed", "Succeeded=Unknown"), "failed PodFailed"),
)
def test_a_condition_that_is_false_as_it_should_be(manifest, expected):
    check(manifest, expected)


@pytest.mark.parametrize(
    ("health", "phases"),
    [
        ("ready", "Running ONLINE AtLatestKnown green up-to-date Completed HEALTH_OK"),
        ("failed", "Error PartiallyFailed UPDATE_FAILED ErrImagePull NonCompliant NotHealthy Unavailable"),
        ("blocked", "Unschedulable SecretNotFound MissingSource"),
        ("progressing", "Pending InProgress ApplyingChanges NotReady New Stopping CloneScheduled Expanding"),
        ("suspended", "Paused stopped Hibernated Disabled"),
        ("unknown", "Unknown yellow HEALTH_WARN"),
        (None, "Blue NoErrors NotPaused 7"),
    ],
)
def test_the_words_of_a_phase(health, phases):
    assert {phase: health_of_phase(phase) for phase in phases.split()} == dict.fromkeys(
        phases.split(), health
    )


@table(
    (widget(phase="Running"), "ready Running"),
    (run(phase="Running"), "progressing Running"),
    (widget(state="error", message="disk full"), "failed Error: disk full"),
    (widget("Ready=True", phase="Failed"), "failed Failed"),
    (widget(phase="Ready", health="red"), "failed Red"),
    (widget(health={"status": "Degraded"}), "failed Degraded"),
    (widget("Ready=False", printableStatus="Stopped"), "suspended Stopped"),
    (widget(currentState="Creating", desiredState="Stopped"), "progressing Creating"),
    (widget(compliant="NonCompliant"), "failed NonCompliant"),
    (widget(phase="Blue"), "unknown Unrecognized: status.phase is Blue"),
    (widget(url="x"), "unknown Unrecognized: only url"),
    (widget(ready=True), "ready Ready"),
    (widget(ready="False"), "progressing NotReady"),
    (widget(ready=False, message="failed to log in"), "failed NotReady: failed to log in"),
    (widget(phase="Running", error={"message": "no disk"}), "failed Error: no disk"),
    (widget("Ready=True", errorMessage="no disk"), "unknown Error: no disk"),
    (widget(spec={"replicas": 3}, readyReplicas=3), "ready Ready: 3 of 3"),
    (widget("Available=True", spec={"replicas": 3}, readyReplicas=2), "progressing NotReady: 2 of 3"),
    (widget(phase="Running", replicas=3, updatedReplicas=3), "progressing NotReady: 0 of 3"),
    (widget(replicas=3, readyReplicas=3, updatedReplicas=1), "progressing Updating: 1 of 3"),
    (
        widget(spec={"replicas": 1}, replicas=2, readyReplicas=1, updatedReplicas=1),
        "progressing Updating: old",
    ),
    (
        widget(
            ancestors=[{"ancestorRef": {"name": "a"}, "conditions": conditions("Accepted=False/Conflicted")}]
        ),
        "failed Conflicted",
    ),
)
def test_fields(manifest, expected):
    check(manifest, expected)


@table(
    (
        widget("Ready=True", members=[{"health": "Healthy"}, {"health": "Unhealthy"}]),
        "unknown Unhealthy: members[1].health",
    ),
    (widget("Ready=True", members=[{"phase": "Pending"}]), "progressing Pending"),
    (widget("Ready=True", members={"a": {"ready": False}}), "progressing NotReady: members.a.ready is false"),
    (
        widget("ProxyAvailable=True", sets=[{"replicas": 2, "readyReplicas": 0}]),
        "progressing NotReady: 0 of 2",
    ),
    (widget("Ready=True", history=[{"phase": "Failed"}]), "ready Ready"),
    (widget("Ready=True", logLevel="error", failed=2, failedTasks=[], url="x"), "ready Ready"),
    (widget("Ready=True", failedTasks=["a"]), "unknown FailedTasks"),
    (widget(state="attached", robustness="degraded"), "unknown Degraded: status.robustness"),
    (widget(phase="Running", podsReady="1/3"), "progressing NotReady: 1/3"),
    (widget(lastOperation={"state": "Error"}), "failed Error"),
    (widget(ingress=[{"conditions": conditions("Admitted=True")}]), "ready Admitted"),
    (
        widget(ingress=[{"conditions": conditions("Admitted=False/HostAlreadyClaimed")}]),
        "failed HostAlreadyClaimed",
    ),
    (widget("Ready=True", targets=[]), "unknown Empty: status.targets is empty"),
    (widget("Ready=True", errors=[], warnings=[]), "ready Ready"),
)
def test_the_parts_of_a_status(manifest, expected):
    check(manifest, expected)


@table(
    (widget(spec=SIZED), "unknown NoStatus"),
    (widget(), "unknown NoStatus"),
    (widget(conditions=[], replicas=0), "unknown NoStatus"),
    (widget() | {"data": SIZED}, "ready Exists"),
    (body("WidgetTemplate.example.com", spec=SIZED), "ready Exists"),
    (body("WidgetConfig.example.com", spec=SIZED, meta={"finalizers": ["a"]}), "unknown NoStatus"),
    (widget() | {"status": "Ready"}, "unknown UnreadableStatus"),
    (widget(conditions="Ready"), "unknown Unrecognized"),
    (widget("Ready=False/Failed", spec={"suspend": True}), "suspended Suspended"),
    (widget(spec={"enabled": False}), "suspended Suspended: spec.enabled is false"),
    (widget("Ready=True", meta={"annotations": {"example.com/paused": "true"}}), "suspended Paused"),
    (widget("Ready=True", meta={"generation": 3}, observedGeneration=2), "progressing Stale: generation 2"),
    (
        widget(
            meta={"generation": 3}, conditions=conditions("Ready=False/Failed: no disk", observedGeneration=2)
        ),
        "progressing Stale: no disk",
    ),
    (
        widget(
            meta={"generation": 3},
            observedGeneration=3,
            conditions=conditions("Ready=True", observedGeneration=1),
        ),
        "ready Ready",
    ),
    (widget("Ready=True", observedGeneration=4), "ready Ready"),
    (widget("Ready=True", meta=HELD), "progressing Deleting: example.com/keep"),
    (
        widget("Ready=False/DeleteFailed: not empty", meta=HELD),
        "failed DeleteFailed: example.com/keep | not empty",
    ),
)
def test_absent_paused_stale_and_deleted(manifest, expected):
    verdict = check(manifest, expected)
    assert bool(verdict.causes) == (verdict.reason == "Stale" or "deletionTimestamp" in manifest["metadata"])


def test_it_says_which_convention_decided():
    assert judge(widget("Ready=True", "Stalled=True")).rule == "convention: the Stalled condition"
    assert judge(widget(state="Error")).rule == "convention: the words of status.state"
