"""An object's links: its children, the objects that it names, and those that it selects or has applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from swcctl.diagnose.evidence import family, pods
from swcctl.diagnose.evidence.gaps import may_be_left_out, owner_left_out
from swcctl.diagnose.evidence.leftovers import is_idle
from swcctl.diagnose.evidence.outputs import with_its_role
from swcctl.diagnose.evidence.reader import Reader, side_by_side
from swcctl.diagnose.evidence.suspects import Suspect, remembered
from swcctl.diagnose.findings import NOT_COLLECTED
from swcctl.diagnose.links.link import Link, Reference, Role, value_at
from swcctl.diagnose.links.references import applies_here, references
from swcctl.model.errors import Pending
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.runtime.reads import Read, Result
from swcctl.runtime.store import Query, by_label

MOST_REFERENCES = 1000
_LABELLED_BY_FLUX = (
    *(("apps", name) for name in ("Deployment", "StatefulSet", "DaemonSet")),
    ("batch", "Job"),
    ("", "Service"),
    ("", "PersistentVolumeClaim"),
)


@dataclass
class Links:
    found: list[Link] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    """What `explain` and `graph` show of them."""
    notes: list[str] = field(default_factory=list)
    selection: pods.Selection | None = None
    """The object's Pod selector. Its Pods are not links, since many objects may select the same large set."""

    def having(self, *roles: Role) -> list[Link]:
        return [link for link in self.found if link.role in roles]

    def targets(self, *roles: Role) -> list[Object]:
        return [link.target for link in self.found if link.target and link.role in roles]

    def add_list(self, read: Read, role: Role) -> None:
        self.reads += [read] if read.result is not Result.MISSING else []
        self.found += [Link(read.via, role, obj.key, obj, read) for obj in read.objects]


@remembered
def links_of(reader: Reader, suspect: Suspect) -> Links:
    obj, links = suspect.obj, Links()
    named = [
        with_its_role(each, suspect) for each in references(obj, suspect.body) if each.role is not Role.OWNER
    ]
    if is_idle(obj, suspect.body, suspect.verdict):
        named = [each._replace(role=Role.OPTIONAL) for each in named]
    try:
        children = family.children(reader, obj)
    except Pending:
        resolve(reader, suspect, named)  # So that these reads are under way too.
        raise
    for read in children:
        links.add_list(read, Role.CHILD)
    resolve(reader, suspect, named, links)
    if not suspect.is_ready and (owner := owner_left_out(reader, obj)):
        links.notes.append(f"Its owner {owner} was not collected.")
    if obj.key.kind.group.endswith(".fluxcd.io") and not links.having(Role.APPLIED):
        _add_labelled_by_flux(reader, suspect, links)
    if (selector := _selector(suspect, links)) is not None:
        read = pods.selected(reader, obj.key, selector)
        is_a_gap = read.result is Result.MISSING and suspect.was_stored and not reader.knows(POD, obj.key)
        links.reads.append(replace(read, detail=NOT_COLLECTED) if is_a_gap else read)
        links.selection = pods.Selection.of(obj.key, selector)
    return links


def resolve(
    reader: Reader, suspect: Suspect, named: Sequence[Reference], links: Links | None = None
) -> Links:
    """Read these references' targets."""
    own, wanted, untold = suspect.key, dict[tuple[Key, int | str | None], Reference](), []
    links = links or Links()
    for reference in named:
        key = reader.catalog.key_of(own, reference)
        if key is None:
            untold += [reference.field] if reference.role is Role.NEEDED else []
        elif key != own or reference.role is not Role.APPLIED:
            first = wanted.setdefault((key, reference.port), reference)
            if reference.role.value < first.role.value:
                wanted[key, reference.port] = reference
    if untold:
        links.notes.append(f"What {', '.join(untold[:3])} names could not be told, so it was not read.")
    if len(wanted) > MOST_REFERENCES:
        links.notes.append(f"Only the first {MOST_REFERENCES} of its {len(wanted)} references were read.")
    chosen = list(wanted.items())[:MOST_REFERENCES]
    reads = side_by_side(reader.read, [key for (key, _), _ in chosen])
    for ((key, port), reference), read in zip(chosen, reads, strict=True):
        read, is_missing = replace(read, via=reference.field), read.result is Result.MISSING
        if is_missing and reference.role is not Role.OPTIONAL and may_be_left_out(reader, suspect, key):
            read = replace(read, detail=NOT_COLLECTED)
        if not is_missing or reference.role not in (Role.OPTIONAL, Role.IF_MENTIONED):
            links.reads.append(read)
        links.found.append(
            Link(reference.field, reference.role, key, next(iter(read.objects), None), read, port)
        )
    return links


def _selector(suspect: Suspect, links: Links) -> Json | None:
    """The suspect's Pod selector.

    A workload's counts only in a dump that lacks the objects between it and its Pods.
    """
    kind, selector = suspect.key.kind, value_at(suspect.body, "spec.selector")
    if not isinstance(selector, dict):
        return None
    if kind.resource == "services":
        is_by_name = value_at(suspect.body, "spec.type") == "ExternalName"
        return {"matchLabels": selector} if selector and not is_by_name else None
    lacks_children = kind.group in ("apps", "batch") and not links.having(Role.CHILD)
    return (
        selector if kind.name == "PodDisruptionBudget" or (lacks_children and not suspect.is_ready) else None
    )


def _add_labelled_by_flux(reader: Reader, suspect: Suspect, links: Links) -> None:
    """Link the objects that carry Flux's labels, since a HelmRelease may have no inventory."""
    key = suspect.key
    if key.kind.name not in ("HelmRelease", "Kustomization") or not applies_here(suspect.body):
        return
    label, group = by_label(f"{key.kind.group}/name"), key.kind.group
    kinds = filter(None, (reader.catalog.named(name, group) for group, name in _LABELLED_BY_FLUX))
    for read in side_by_side(
        reader.read, [Query(each, key.workspace, None, label, key.name) for each in kinds]
    ):
        own = [each for each in read.objects if each.meta.labels.get(f"{group}/namespace") == key.namespace]
        links.add_list(pods.narrowed(read, own, "applied"), Role.APPLIED)
