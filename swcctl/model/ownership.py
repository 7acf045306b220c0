"""Records who owns a child or a patch, where an owner reference cannot.

A reference does not reach into another namespace, would have a retained child deleted, and does not tell
two controllers of someone else's kind apart. So such a child, and each patch, carries an annotation.
"""

from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple, Self

from swcctl.model.annotations import ONCE, OWNER, PATCH
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object

ORPHAN = "orphan"
"""The finalizer that `kubectl delete --cascade=orphan` adds."""
_RETAINED = "retained"


@lru_cache(maxsize=64)
def short_hash(text: str) -> str:
    """A short digest. Cached, since a pass over one object asks for the same few many times."""
    return sha256(text.encode()).hexdigest()[:10]


def seal(bearer: Key) -> str:
    """A digest that ties a mark to its object, so that the mark means nothing if it is copied to another."""
    return short_hash(f"{bearer.kind.name}/{bearer.namespace}/{bearer.name}")


class Mark(NamedTuple):
    owner: str
    """Such as `databases.example.com/shop/main`, or for someone else's kind `replicator:secrets/shop/tls`."""
    uid: str
    """The owner's uid. Empty on a retained child, which belongs to any owner of that name."""

    @classmethod
    def of(cls, owner: Object, prefix: str) -> Self:
        return cls(f"{prefix}/{owner.key.namespace}/{owner.key.name}", owner.meta.uid)

    def text_on(self, bearer: Key) -> str:
        return f"{self.owner} {self.uid or _RETAINED} {seal(bearer)}"

    def owner_key(self, prefix: str, kind: Kind, bearer: Key) -> Key | None:
        """The owner's key, or None if the mark is another controller's."""
        its_prefix, namespace, name = self.owner.split("/", 2)
        return Key(kind, name, bearer.workspace, namespace) if its_prefix == prefix else None

    @property
    def patch_annotation(self) -> str:
        return PATCH + short_hash(self.owner)

    @property
    def patch_manager(self) -> str:
        """The patch's field manager. Each owner has its own, so that it can withdraw its fields alone."""
        return f"swcctl/{self.owner.partition('/')[0].partition(':')[0][:100]}/{short_hash(self.owner)}"


def owner_mark(child: Object) -> Mark | None:
    return _parsed(child.meta.annotations.get(OWNER, ""), child.key)


def patch_marks(obj: Object) -> list[Mark]:
    """The marks of the patches on an object. The last word of each annotation is the patch's digest."""
    texts = (text for name, text in obj.meta.annotations.items() if name.startswith(PATCH))
    return [mark for text in texts if (mark := _parsed(text.rpartition(" ")[0], obj.key))]


def is_bookkeeping(annotation: str) -> bool:
    return annotation.startswith((OWNER, PATCH, ONCE))


def is_beyond_references(child: Key, owner: Key) -> bool:
    return bool(owner.namespace) and child.namespace != owner.namespace


def named_only(key: Key) -> Json:
    """A body with only the object's name. Applying it withdraws all that the manager has applied."""
    metadata = {"name": key.name} | ({"namespace": key.namespace} if key.namespace else {})
    return {"apiVersion": key.kind.api_version, "kind": key.kind.name, "metadata": metadata}


def _parsed(text: str, bearer: Key) -> Mark | None:
    match text.rsplit(" ", 2):
        case owner, uid, its_seal if owner.count("/") >= 2 and its_seal == seal(bearer):
            return Mark(owner, "" if uid == _RETAINED else uid)
    return None
