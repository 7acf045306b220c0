"""What is known of one object while its causes are sought, and what is wrong at the end of each link."""

import re
from collections.abc import Sequence

from swcctl.diagnose import next_steps
from swcctl.diagnose.events import Event
from swcctl.diagnose.links.link import Link, mappings_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.links.references import is_built_in
from swcctl.diagnose.services import SERVICE, service_faults
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import SECRET
from swcctl.model.verdicts import Cause, Health, Verdict

BROKEN = (Health.FAILED, Health.BLOCKED)
UNWELL = (*BROKEN, Health.PROGRESSING)
NOT_READY = (*UNWELL, Health.SUSPENDED)
"""An object of unknown health is never blamed."""


class Inquiry:
    def __init__(self, reader: LinkReader, links: Links, verdict: Verdict, events: Sequence[Event]) -> None:
        self.reader, self.links, self.verdict, self.events = reader, links, verdict, events
        self.obj, self.is_ready = links.obj, verdict.health is Health.READY
        conditions = () if self.is_ready else stored_conditions(self.obj).values()
        self.status_words = "\n".join(
            [verdict.reason, verdict.message, *(each.message for each in conditions)]
        )
        warned = (each.message for each in events if each.type == "Warning")
        self.words = "\n".join([self.status_words, *warned])
        """All that its status and its latest Warning Events say."""

    def mentions(self, name: str) -> bool:
        return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", self.words) is not None

    def health_of(self, link: Link) -> Health | None:
        return self.reader.verdicts[link.key].health if link.target else None

    async def fault_of(self, link: Link, *, through_service: bool = False) -> list[Cause]:
        """A Service says nothing of its Pods, so with `through_service` they are looked at too."""
        if link.is_absent:
            return await self._why_absent(link)
        if link.target and link.key.kind == SERVICE:
            service = Links(link.target, link.target.body())
            ports = [port for _, port in mappings_at(service.body, "spec.ports[]")]
            offered = [port.get(field) for port in ports for field in ("port", "name")]
            if link.port and ports and link.port not in offered:
                return [await next_steps.absent_port_cause(self.reader, self.obj, link, ports)]
            if through_service and await service_faults(self.reader, service, link.port):
                return [Cause(link.key, "")]
            self.links.checked(service.reads)
        return [Cause(link.key, "")] if self.health_of(link) in NOT_READY else []

    async def among(self, links: Sequence[Link], healths: Sequence[Health]) -> list[Cause]:
        """Blame those targets that have one of these healths."""
        await self.reader.judge(link.target for link in links)
        return [Cause(link.key, "") for link in links if self.health_of(link) in healths]

    async def _why_absent(self, link: Link) -> list[Cause]:
        if not link.read.served and is_built_in(link.key.kind):
            return []  # kcp has no Pods, and no Services.
        if link.read not in self.links.reads:
            self.links.reads.append(link.read)
        writers = await self.reader.producers_of(self.links, link.key) if link.key.kind == SECRET else []
        return await self.among(writers, NOT_READY) or [next_steps.absent_cause(link)]
