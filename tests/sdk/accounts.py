import json
from pathlib import Path

import yaml

from tests.support.command import swcctl
from tests.support.kube import kubeconfig_body
from tests.support.waiting import until


def account_for(plane, file):
    """Installs an operator's CRD and RBAC as `manifests` prints them, and returns a kubeconfig for them."""
    load, kubeconfig = ["--load", file], plane.folder / f"{Path(file).stem}.kubeconfig"
    plane.install_crds(yaml.safe_load_all(swcctl("manifests", "crds", *load).out))
    account, *roles = yaml.safe_load_all(swcctl("manifests", "rbac", *load).out)
    plane.apply(account, *roles)
    token = plane.kubectl("create", "token", account["metadata"]["name"]).strip()
    server = {"server": plane.url, "certificate-authority": str(plane.ca_file)}
    kubeconfig.write_text(json.dumps(kubeconfig_body(server, {"token": token})))
    until(lambda: swcctl("doctor", "--kubeconfig", kubeconfig, "--leader-elect", *load).code == 0)
    return kubeconfig
