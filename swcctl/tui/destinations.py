"""What can be typed after `:`, or after `swcctl tui`: a view or a kind, and a namespace."""

from contextlib import suppress
from typing import NamedTuple

from swcctl.model.errors import InputError, WorldError, did_you_mean
from swcctl.model.keys import is_dns_label
from swcctl.model.kinds import Kind
from swcctl.model.pods import POD
from swcctl.registry import known_kinds
from swcctl.session.lookup import Finder
from swcctl.session.session import Session
from swcctl.worlds.events import EVENT
from swcctl.worlds.world import Selection

NAMESPACE = Kind("", "Namespace", "namespaces", "v1")
ALL = "all"
CHOOSE_NAMESPACE = "ns"
_WORDS = {
    "triage": "what is wrong, and why",
    CHOOSE_NAMESPACE: "choose a namespace",
    "overview": "the objects of swcctl's controllers",
    "relays-live": "each relay's cursor and rate",
    "activity": "changes and warnings",
    "quit": "leave the dashboard",
}
_VIEWS = {"relays-live": "relays", "q": "quit", CHOOSE_NAMESPACE: ""}
_OF_CONTROLLERS = ("overview", "relays-live")


class Destination(NamedTuple):
    view: str
    """The view to open. Empty to stay in the current one."""
    kind: Kind | None = None
    namespace: str = ""
    """`all`, a name, or blank to keep the one that is chosen."""


class Offer(NamedTuple):
    words: str
    about: str = ""


class Directory:
    """The kinds and namespaces that there are, as of the last look."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.kinds: list[Kind] = list(known_kinds())
        self.has_controllers = True
        """Whether the views of the controllers' kinds apply."""
        self._namespaces: set[str] = set()
        self._knows_every_namespace = False

    async def learn_kinds(self) -> None:
        with suppress(WorldError):
            async with self._session.afresh() as fresh:
                served = await Finder(fresh).served()
            # The two groups of Events are one set of objects. As in kubectl, the core group wins a name.
            self.kinds = sorted((kind for kind in served if kind != EVENT), key=lambda kind: bool(kind.group))
            self.has_controllers = any(kind in served for kind in self._session.kinds)

    async def learn_namespaces(self) -> None:
        session = self._session
        try:
            # Manifests seldom include their Namespaces.
            kinds = [NAMESPACE] if session.cluster else self.kinds
            found = [obj for kind in kinds for obj in (await session.world.list(Selection(kind))).objects]
        except WorldError:
            self._namespaces = {session.home_namespace or "", session.scope.namespace or ""} - {""}
            self._knows_every_namespace = False
        else:
            names = {obj.key.name if obj.key.kind == NAMESPACE else obj.key.namespace for obj in found}
            self._namespaces, self._knows_every_namespace = names - {""}, True

    def first(self) -> Destination:
        """The view to open by default: the overview, if the controllers have work."""
        session = self._session
        wanted = self.has_controllers and not session.sample
        if session.files:
            wanted = any(key.kind in session.kinds for key in session.files.loaded)
        return Destination("overview" if wanted else "triage")

    @property
    def usual_kind(self) -> Kind:
        return POD if POD in self.kinds or not self.kinds else self.kinds[0]

    def find(self, typed: str) -> Destination:
        """The destination that the text names. Raises InputError."""
        word, *rest = typed.lower().split() or [""]
        if rest[1:]:
            raise InputError("write a kind and at most one namespace, such as: pods kube-system")
        namespace = "".join(rest)
        if namespace and not is_dns_label(namespace):
            raise InputError(f"{namespace!a} is not a namespace's name")
        if word in self._words() or word in _VIEWS.keys() - _WORDS.keys():
            return Destination(_VIEWS.get(word, word), None, namespace)
        return Destination("table", self._kind(word), namespace)

    def offers(self, typed: str, chosen: str | None) -> list[Offer]:
        """Ways to finish what has been typed, the likeliest first. `chosen` is the present namespace."""
        word, space, rest = typed.lower().lstrip().partition(" ")
        if space:
            return self._namespace_offers(word, rest.strip(), chosen or ALL)
        ranked = [(_fit(word, [name]), Offer(name, about)) for name, about in self._words().items()]
        for kind in sorted(self.kinds, key=lambda kind: kind.resource):
            name = kind.plural if self._kind(kind.plural) == kind else kind.resource
            short = ", ".join(dict.fromkeys(kind.short_names))
            about = f"{kind.api_version}  {short}".rstrip()
            exact = kind.answers_to(word) and self._kind(word) == kind
            ranked.append((0 if exact else max(_fit(word, [name, *kind.aliases]), 1), Offer(name, about)))
        if word == "q":
            return [Offer("quit", _WORDS["quit"])]
        return [offer for fit, offer in sorted(ranked, key=lambda each: each[0]) if fit < _NO_FIT]

    def _namespace_offers(self, word: str, typed: str, chosen: str) -> list[Offer]:
        names = [ALL, *sorted(self._namespaces)]
        if typed and typed not in names and not self._knows_every_namespace:
            names.append(typed)
        fitting = sorted(
            (name for name in names if typed in name),
            key=lambda name: (_fit(typed, [name]), not typed and name != chosen),
        )
        notes = {ALL: "every namespace", chosen: "chosen now"}
        return [Offer(f"{word} {name}", notes.get(name, "")) for name in fitting]

    def _words(self) -> dict[str, str]:
        return {
            word: about
            for word, about in _WORDS.items()
            if self.has_controllers or word not in _OF_CONTROLLERS
        }

    def _kind(self, word: str) -> Kind:
        if kind := next((kind for kind in self.kinds if kind.answers_to(word)), None):
            return kind
        where = self._session.world.description
        if unserved := next((kind for kind in known_kinds() if kind.answers_to(word)), None):
            raise InputError(f"{unserved.resource} is not served by {where}")
        names = [*self._words(), *(alias for kind in self.kinds for alias in kind.aliases)]
        raise InputError(f"no kind is called {word}{did_you_mean(word, names) or f' in {where}'}")


_NO_FIT = 3


def _fit(typed: str, names: list[str]) -> int:
    """Rank a match: 0 for a whole name, 1 for a prefix, and 2 for a substring."""
    if typed in names:
        return 0
    if any(name.startswith(typed) for name in names):
        return 1
    return 2 if any(typed in name for name in names) else _NO_FIT
