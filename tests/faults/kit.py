"""`swcctl run` inside the test's process, for faults that take a minute at the default watch timings."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import httpx

from swcctl.runtime.options import ManagerOptions
from swcctl.service.service import Service
from swcctl.session.flags import Flags
from swcctl.session.session import Session, open_session
from tests.support.bodies import condition, key_of
from tests.support.daemons import free_ports
from tests.support.waiting import eventually

HANDLERS = [{"kind": "Pds", "name": "main", "app": "swcctl.demo.site:app"}]


def status(cluster, body):
    key = key_of(body)
    return cluster.get(key.kind, key.name, key.namespace).get("status", {})


def reason(cluster, body, type_="Ready"):
    return condition(status(cluster, body), type_).get("reason")


def recreate(cluster, body):
    key = key_of(body)
    cluster.delete(key.kind, key.name, key.namespace)
    return cluster.apply(body)


def writes(world):
    return sum(count for (method, _), count in world.client.requests.items() if method in ("PUT", "PATCH"))


def just_before(world, method, act):
    """Call `act` once, between a pass's decision and its next write of that sort."""
    write = getattr(world, method)

    async def interrupted(*args):
        setattr(world, method, write)
        act()
        return await write(*args)

    setattr(world, method, interrupted)


@dataclass
class Running:
    session: Session
    task: asyncio.Task
    http: httpx.AsyncClient
    probes: int
    site: int

    async def readyz(self):
        """The body, which is "ok" exactly when the code is 200."""
        if self.task.done():
            self.task.result()
        with suppress(httpx.ConnectError):
            answer = await self.http.get(f"http://127.0.0.1:{self.probes}/readyz")
            assert answer.status_code == (200 if answer.text == "ok\n" else 503)
            return answer.text.strip()
        return ""

    async def wait_for_log(self, words):
        async def said():
            return words in await self.readyz()

        await eventually(said)

    async def is_ready(self):
        async def ready():
            return await self.readyz() == "ok"

        await eventually(ready)

    async def routes(self, path, code):
        async def answers():
            url = f"http://127.0.0.1:{self.site}{path}"
            return (await self.http.get(url, headers={"Host": "localhost:8080"})).status_code == code

        await eventually(answers)


@asynccontextmanager
async def serving(kubeconfig, *controllers, selector=None, **settings):
    """Ready when it yields."""
    probes, site = free_ports(2)
    flags = Flags(kubeconfig=str(kubeconfig), controller=list(controllers), selector=selector)
    settings |= {"listen": str(site), "metrics_listen": str(probes), "handlers": HANDLERS, "events": False}
    async with (
        open_session(flags, watch=True, more_settings=settings) as session,
        httpx.AsyncClient(trust_env=False, timeout=30) as http,
    ):
        task = asyncio.create_task(Service(session, ManagerOptions(session.scope)).run())
        try:
            running = Running(session, task, http, probes, site)
            await running.is_ready()
            yield running
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
