"""An operator's file on a control plane, under exactly the RBAC that `manifests rbac` prints."""

import json
import re

import httpx
import yaml

from swcctl.worlds.events import CORE_EVENT
from tests.support.command import swcctl
from tests.support.kube_admin import path_of
from tests.support.waiting import until

_WRITES = {"create", "update", "patch", "delete", "deletecollection"}
_BUSY = re.compile(r"^workqueue_(depth|unfinished_work_seconds)\S* (?!0\.0$)", re.MULTILINE)


class Deployed:
    def __init__(self, plane, start, file, namespace, *, namespaced=False, env=None):
        self._plane, self._start, self._env = plane, start, env or {}
        self._load, self._namespace = ["--load", file], namespace
        self._printing = ["-n", namespace, *["--namespaced"] * namespaced]
        self._scope = ["-n", namespace] if namespaced else []
        plane.install_crds(filter(None, yaml.safe_load_all(swcctl("manifests", "crds", *self._load).out)))
        self.user = self.grant()
        account = self.user.rpartition(":")[2]
        plane.tokens[account] = plane.kubectl("create", "token", account, "-n", namespace).strip()
        self.flags = [*self._load, "--kubeconfig", plane.kubeconfig_for(account)]

    def grant(self):
        account, *self.roles = yaml.safe_load_all(
            swcctl("manifests", "rbac", *self._load, *self._printing).out
        )
        self._plane.apply(account, *self.roles)
        return f"system:serviceaccount:{self._namespace}:{account['metadata']['name']}"

    def run(self, *flags):
        """Returns once its watches are live."""
        flags = [*self.flags, *self._scope, "--log-format=json", "--metrics-listen=0", "-v", *flags]
        self.service = self._start("run", *flags, env=self._env)
        self.probes = self.service.address("metrics")
        until(lambda: self.fetch("/readyz").is_success)
        return self.service

    def fetch(self, route):
        return httpx.get(self.probes + route, trust_env=False, timeout=30)

    def command(self, *words):
        return swcctl(*words, *self.flags, "-n", self._namespace, env=self._env)

    def requests(self):
        """From the server's audit log."""
        lines = self._plane.audit_log.read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if each["user"]["username"] == self.user]

    def writes(self):
        """Refused ones and Events too. Questions about rights and the Lease's renewals are not writes."""
        return [
            f"{each['verb']} {each['requestURI']}"
            for each in self.requests()
            if each["verb"] in _WRITES
            and not re.search("/selfsubject|/leases|dryRun=All", each["requestURI"])
        ]

    def assert_quiet(self, name, disturb):
        """A pass over the named object, which `disturb` brings about, writes nothing. Nor does a restart."""

        def passes():
            return sum(name in json.dumps(each) for each in self.service.records())

        def rest():
            until(lambda: not _BUSY.search(self.fetch("/metrics").text))

        rest()
        seen = passes()
        disturb()
        until(lambda: passes() > seen)
        rest()
        before, seen = self.writes(), passes()
        disturb()
        until(lambda: passes() > seen)
        assert self.service.stop() == 0
        self.run()
        until(passes)
        rest()
        assert self.service.stop() == 0
        assert before and self.writes() == before

    def events(self, name):
        found = self._plane.http.get(path_of(CORE_EVENT, namespace=self._namespace)).json()["items"]
        ours = (each for each in found if each.get("reportingComponent", "").startswith("swcctl/"))
        return [
            f"{each['reason']}: {each['message']}" for each in ours if each["involvedObject"]["name"] == name
        ]
