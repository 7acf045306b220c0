"""The examples are as valid as can be shown without a kubelet, systemd or a container engine."""

import shlex
from pathlib import Path

import yaml

from swcctl.cli.tree import load_command
from tests.support.bodies import relay_status, save

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_deployment_meets_the_restricted_pod_security_standard(cluster, tmp_path):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "restricted", "labels": labels}}
    )
    # This server never finishes deleting a namespace, and another test must be the one to create `swcctl`.
    moved = tmp_path / "deployment.yaml"
    moved.write_text(
        (EXAMPLES / "deployment.yaml").read_text().replace("namespace: swcctl", "namespace: restricted")
    )
    said = cluster.kubectl(
        "create", "-n", "restricted", "-f", moved, "--dry-run=server", "--warnings-as-errors"
    )
    assert "deployment.apps/swcctl created" in said


def test_their_arguments_are_runs():
    (container,) = yaml.safe_load((EXAMPLES / "deployment.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    unit = (EXAMPLES / "swcctl.service").read_text().replace("\\\n", "")
    (start,) = (line for line in unit.splitlines() if line.startswith("ExecStart="))
    for name, *args in (container["args"], shlex.split(start)[1:]):
        assert load_command(name).make_context(name, args).params["leader_elect"] is True


def test_the_settings_file_is_accepted(cli, tmp_path):
    file = save(tmp_path / "a.yaml", relay_status())
    assert cli("get", "-f", file, "--offline", "--config", EXAMPLES / "swcctl.toml").code == 0


def test_observations_written_by_hand_stand_in_for_every_source(cli):
    result = cli("reconcile-once", "-f", EXAMPLES / "manifests", "--offline")
    assert result.out.splitlines()[-1] == "3 objects: 3 ready; 3 changed"
