"""What is typed at the prompt, against the sample world's kinds."""

import pytest

from swcctl.model.errors import InputError
from swcctl.session.flags import Flags
from swcctl.session.session import open_session
from swcctl.tui.destinations import Directory


@pytest.fixture
async def directory(sample):
    async with open_session(Flags(**sample)) as session:
        directory = Directory(session)
        await directory.learn_kinds()
        await directory.learn_namespaces()
        return directory


async def test_names(directory):
    for typed, resource, namespace in [
        ("deploy", "deployments.apps", ""),
        ("Pod  kube-system", "pods", "kube-system"),
        ("services all", "services", "all"),
        ("services.exposure.socialweb.computer", "services.exposure.socialweb.computer", ""),
        ("relays", "relays.socialweb.computer", ""),
    ]:
        found = directory.find(typed)
        assert (found.view, found.kind.resource, found.namespace) == ("table", resource, namespace)
    assert [directory.find(typed).view for typed in ("triage", "q", "ns shop")] == ["triage", "quit", ""]


async def test_mistakes(directory):
    for typed, words in [
        ("podz", "did you mean pod"),
        ("po a b", "at most one"),
        ("po ../a", "not a namespace"),
    ]:
        with pytest.raises(InputError, match=words):
            directory.find(typed)


async def test_the_likeliest_offer_is_first_and_each_can_be_entered(directory):
    for typed, first in [
        ("dep", "deployments"),
        ("no", "nodes"),
        ("ns", "ns"),
        ("po ", "po shop"),
        ("po a", "po all"),
    ]:
        assert directory.offers(typed, "shop")[0].words == first
    assert directory.offers("po nowhere", None) == []
    offered = [directory.find(offer.words).kind for offer in directory.offers("", None)]
    assert sorted(kind.resource for kind in offered if kind) == sorted(k.resource for k in directory.kinds)
