"""Config, URLs and phase."""

import pytest

from swcctl.controllers.workspacestatus import CONTROLLER
from swcctl.controllers.workspacestatus.types import INSTANCE, SERVICE, TEMPLATE
from swcctl.model.errors import Forbidden, Unavailable
from swcctl.model.pods import POD
from swcctl.runtime.controller import After, Retry
from tests.support import rig
from tests.support.apps import cosmo_workspace, pod, service, template

HTTP = [{"portName": "http"}]
OLD = {"phase": "Stopped", "urls": {"old": "https://old.test/"}, "config": {"urlbase": "old"}}


async def decide(*bodies, **options):
    return (await rig.decide(CONTROLLER, *bodies, **options)).decision


async def url(base, rule=None, services=None, namespace="default"):
    workspace = cosmo_workspace(rules=[{"portName": "http", **(rule or {})}], namespace=namespace)
    decision = await decide(workspace, template(base), *(services or [service(namespace=namespace)]))
    (only,) = decision.status["urls"].values()
    return only


@pytest.mark.parametrize(
    ("spec", "pods", "phase", "then", "health"),
    [
        ({"replicas": 0}, [pod()], "Stopping", After(5), "progressing"),
        ({"replicas": 2}, [pod()], "Running", None, "ready"),
        ({"replicas": -1}, [pod()], "Running", None, "ready"),
        ({"replicas": 1}, [], "Starting", After(5), "progressing"),
        ({}, [pod(of="other"), pod("x", namespace="other")], "Starting", After(5), "progressing"),
        ({"replicas": None}, [], "Starting", After(5), "progressing"),
        ({"replicas": 0}, [], "Stopped", None, "suspended"),
        ({"replicas": -1}, [], "Stopped", None, "suspended"),
    ],
)
async def test_phase(spec, pods, phase, then, health):
    decision = await decide(cosmo_workspace(**spec), template(), *pods)
    assert (decision.status["phase"], decision.then, decision.verdict.health) == (phase, then, health)


@pytest.mark.parametrize("error", [Forbidden("no"), Unavailable("503")])
async def test_a_failed_pod_list_is_written_and_retried(error):
    decision = await decide(cosmo_workspace(), template(), faults={POD: error})
    assert (decision.status["phase"], decision.then, decision.verdict.health) == (
        "NotRunning",
        Retry(),
        "failed",
    )


async def test_config_is_the_annotations_verbatim_without_the_empty_ones():
    given = {"cosmo/ws-deployment": " d ", "cosmo/ws-ingress": "i", "cosmo/ws-service-main-port": "p"}
    decision = await decide(cosmo_workspace(status=OLD), template("", **given))
    expected = {"deploymentName": " d ", "serviceName": "web", "ingressName": "i", "mainServicePortName": "p"}
    assert decision.status["config"] == expected


@pytest.mark.parametrize(
    ("others", "faults", "reason"),
    [
        ([], {}, "TemplateMissing"),
        ([template(type_="addon")], {}, "TemplateInvalid"),
        ([template()], {TEMPLATE: Forbidden("no")}, "Running"),
    ],
)
async def test_a_bad_template_keeps_config_and_urls_but_not_the_phase(others, faults, reason):
    workspace = cosmo_workspace(rules=HTTP, status=OLD)
    decision = await decide(workspace, pod(), *others, faults=faults)
    assert (decision.status, decision.then) == (OLD | {"phase": "Running"}, Retry())
    assert decision.verdict.reason == reason
    stored = await decide(
        workspace | {"status": decision.status}, *others, faults=faults, function="stored_verdict"
    )
    assert (stored.verdict.reason, stored.verdict.health) == (reason, decision.verdict.health)


async def test_urls_go_with_the_last_service():
    assert "urls" not in (await decide(cosmo_workspace(rules=HTTP, status=OLD), template())).status


async def test_a_failed_service_list_keeps_the_urls_and_retries():
    workspace = cosmo_workspace(rules=HTTP, status=OLD)
    decision = await decide(workspace, template(), pod(), faults={SERVICE: Unavailable("503")})
    assert (decision.status["urls"], decision.status["phase"], decision.then) == (
        OLD["urls"],
        "Running",
        Retry(),
    )


async def test_the_instance_is_read_for_the_graph_alone():
    trace = await rig.decide(
        CONTROLLER, cosmo_workspace(), template(), pod(), faults={INSTANCE: Forbidden("no")}
    )
    assert (trace.decision.verdict.health, trace.decision.then) == ("ready", None)
    assert {read.topic.kind for read in trace.reads} == {TEMPLATE, INSTANCE, POD, SERVICE}


@pytest.mark.parametrize(
    ("base", "rule", "namespace", "expected"),
    [
        ("{{PORT_NAME}}:{{PORT_NUMBER}}.{{PORT_NAME}}", {}, "default", "http:80.http/"),
        (
            "{{PORT_NAME}} {{PORT_NUMBER}} {{NETRULE_GROUP}}",
            {"portName": "", "portNumber": 0},
            "default",
            "undefined 0 undefined/",
        ),
        ("{{NETRULE_GROUP}}", {"group": "G"}, "default", "G/"),
        ("{{NETRULE_GROUP}}", {}, "default", "http/"),
        (
            "{{INSTANCE}} {{WORKSPACE}} {{NAMESPACE}} {{USERID}}",
            {},
            "cosmo-user-x",
            "dev dev cosmo-user-x x/",
        ),
        ("{{USERID}}", {}, "x-cosmo-user-y", "undefined/"),
        ("{{port_name}} {{OTHER}}", {}, "default", "{{port_name}} {{OTHER}}/"),
        ("{{NETRULE_GROUP}}", {"group": "{{NAMESPACE}}{{PORT_NAME}}"}, "default", "default{{PORT_NAME}}/"),
        ("x/", {"httpPath": "/{{INSTANCE}}"}, "default", "x//{{INSTANCE}}"),
        ("", {"httpPath": "a"}, "default", "/a"),
        ("x", {"httpPath": ""}, "default", "x/"),
    ],
)
async def test_placeholders(base, rule, namespace, expected):
    assert await url(base, rule, namespace=namespace) == expected


def exposed(name, host):
    return service(name, ingress=[{"hostname": host}], ports=[{"name": "http", "nodePort": 30080}])


@pytest.mark.parametrize(
    ("services", "expected"),
    [
        ([exposed("dev-web", "lb")], "lb:30080/"),
        ([exposed("web", "lb")], "lb:30080/"),
        ([exposed("dev-web", "first"), exposed("web", "last")], "last:30080/"),
        ([exposed("dev-other", "lb")], "undefined:0/"),
        ([service(ingress=[])], "undefined:0/"),
        ([service(ingress=[{"ip": "192.0.2.1"}, {"hostname": "second"}])], "192.0.2.1:0/"),
        ([service(ingress=[{"ip": "192.0.2.1", "hostname": "lb"}])], "lb:0/"),
        ([service(ingress=[{"ip": "2001:db8::1"}])], "[2001:db8::1]:0/"),
    ],
)
async def test_the_service(services, expected):
    assert await url("{{LOAD_BALANCER}}:{{NODEPORT_NUMBER}}", services=services) == expected


async def test_of_a_repeated_port_name_the_last_wins():
    rules = [{"portName": "a", "httpPath": "/1"}, {"portName": "a", "httpPath": "/2"}]
    decision = await decide(cosmo_workspace(rules=rules), template(), service())
    assert decision.status["urls"] == {"a": "https://a.test/2"}
