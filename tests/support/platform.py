"""Every real server that the five controllers need, on loopback, for docs/controllers.md.

`python -m tests.support.platform` starts them, and opens a shell in which to follow that page.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.controllers.guestidentitygrant.grants import LEAST_POLICY
from tests.support.atproto import atproto_network
from tests.support.kcp import ADMIN
from tests.support.openbao import MutualTlsBao
from tests.support.servers import tool
from tests.support.sharded_kcp import BETA, ShardedKcp, required


@contextmanager
def platform(folder):
    """Gives the variables that the page uses. Skips the test if a program is missing."""
    programs = required("kcp", "kcp-front-proxy", "bao")
    (folder / "kcp").mkdir()
    with (
        atproto_network(folder) as network,
        MutualTlsBao(folder / "bao") as bao,
        closing(ShardedKcp(folder / "kcp", programs)) as kcp,
    ):
        if network.refusal:
            pytest.skip(f"this relay does not crawl a PDS on loopback: {network.refusal}")
        account = network.pds.create_account()
        for name in ("east", "west"):
            bao.namespace(name).allow_login(LEAST_POLICY)
        kcp.start()
        variables = bao.environment()
        yield variables | {
            "PATH": os.pathsep.join([str(tool("kubectl").parent), variables["PATH"]]),
            "KUBECONFIG": str(kcp.kubeconfig(ADMIN)),
            "K": f"{kcp.url}/clusters",
            "BETA_PID": str(kcp.shards[BETA].daemon.process.pid),
            "CERTS": str(bao.folder),
            "RELAY": network.relay.url,
            "PDS": network.pds.url,
            "PDS_DID": account["did"],
            "PDS_TOKEN": account["accessJwt"],
        }


if __name__ == "__main__":
    print("Starting the servers, which takes a minute or two.")
    try:
        with tempfile.TemporaryDirectory() as scratch, platform(Path(scratch)) as variables:
            shutil.copytree("examples", Path(scratch, "examples"))
            print("They are ready. Follow docs/controllers.md in this shell, and leave it to stop them.")
            subprocess.run(["bash", "--norc"], cwd=scratch, env=os.environ | variables)
    except pytest.skip.Exception as reason:
        sys.exit(f"error: {reason}")
