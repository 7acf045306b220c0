"""swcctl refuses the declarations and the objects that the real API server does, and no others."""

from random import Random

import msgspec
import pytest

from swcctl.runtime.crds import definitions
from swcctl.sdk import definition
from swcctl.testing.validation import as_served, refusal
from tests.sdk.generated import PATTERNS, PREAMBLE, RULES, TEXTS, Operator, sample
from tests.support.kube_admin import CRD, path_of
from tests.support.waiting import until

DRY = {"dryRun": "All", "fieldValidation": "Strict"}
ONE_FIELD = (
    PREAMBLE
    + """
class Port(sdk.Fields):
    a: str
    b: Annotated[str, sdk.limits(max_length=20)] | None = None
    labels: dict[str, int] | None = None
    namespace: dict[str, str] | None = None
class Spec(sdk.Fields):
    a: {}
class Single(sdk.Resource, api="generated.swcctl.test/v1"):
    spec: Spec
@sdk.controller(Single)
def reconcile(ctx, it): ...
"""
)
MORE_RULES = {
    "str": [
        *("isURL(self) && url(self).getScheme() == 'https'", "url(self).getQuery()['a'].size() > 0"),
        *("quantity(self).add(1).isLessThan(quantity('1Gi'))", "quantity(self) == quantity(oldSelf)"),
        *(
            "isIP(self) && ip(self).family() == 4",
            "cidr('10.0.0.0/8').containsIP(self)",
            "ip(self) == ip(oldSelf)",
        ),
        *("!format.dns1123Label().validate(self).hasValue()", "semver(self).major() > 0", "isUrl(self)"),
        *("self.find('[0-9]+') != ''", "self.findAll('(?=a)').size() > 0", "quantity(self) > 1"),
    ],
    "class": ["self.labels['a'] > 0", "self.labels.a == 'a'", "self.namespace == self.__namespace__"],
    "list": ["self.isSorted()", "self.sum() < 9", "self.indexOf(self[0]) == 0", "self.min() == self.max()"],
}


def declared(source):
    namespace = {"__name__": __name__}
    exec(source, namespace)
    return namespace["reconcile"]


@pytest.fixture
def agreed(cluster, monkeypatch):
    def controller_of(source):
        """None if it is refused, as its CRD would have been."""
        try:
            controller, ours = declared(source), ""
        except TypeError as error:
            ours = str(error)
            if "needs the default None" in ours:
                return None  # A server takes that CRD, but it is not what the type says.
            with monkeypatch.context() as unchecked:
                unchecked.setattr(definition, "check_schema", lambda *_: None)
                unchecked.setattr(definition, "default_problems", lambda _: [])
                controller = declared(source)
        (crd,) = definitions([controller]).values()
        answer = cluster.http.post(path_of(CRD), json=crd, params=DRY)
        assert answer.status_code == (422 if ours else 201), f"{source}\n{ours or answer.json()['message']}"
        return None if ours else controller

    return controller_of


def body_of(kind, spec):
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "a"}, "spec": spec}


def write(cluster, kind, spec, before=None):
    """Returns the object as stored, or None if both refuse it."""
    body, ours = body_of(kind, spec), refusal(kind, "it", body_of(kind, spec), {"spec": spec}, before)
    if before:
        answer = cluster.http.put(path_of(kind, "a"), json=before | {"spec": spec}, params=DRY)
    else:
        answer = cluster.http.post(path_of(kind, namespace="default"), json=body, params=DRY)
    assert answer.is_success != bool(ours), f"{spec} after {before and before['spec']}: {ours or answer.text}"
    if ours:
        return None
    assert answer.json()["spec"] == as_served(kind, body)["spec"]
    assert msgspec.convert(answer.json(), kind.shape)
    return body


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_operators_and_their_objects(cluster, agreed, seed):
    random = Random(seed)
    sources = [Operator(random, f"Random{seed}x{number}").source for number in range(80)]
    accepted = [(each, source) for source in sources if (each := agreed(source))]
    assert 15 < len(accepted) < 65
    sources = {controller.kind: source for controller, source in accepted}
    crds, outcomes = definitions([controller for controller, _ in accepted[:25]]), set()
    cluster.install_crds(crds.values())  # All at once, since a server holds up writes to a young CRD.
    try:
        for kind, crd in crds.items():
            print(sources[kind])
            schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
            before = None
            for _ in range(16):
                body = write(cluster, kind, sample(random, schema), before)
                outcomes.add((bool(before), bool(body)))
                before = before or (body and cluster.apply(body))
    finally:
        for kind in crds:
            cluster.delete(CRD, kind.resource)
        until(lambda: not any(cluster.get(CRD, kind.resource) for kind in crds))
    assert len(outcomes) == 4


@pytest.mark.slow
def test_every_pattern(cluster, agreed):
    fields = [f"Annotated[str, sdk.limits(pattern={pattern!r})] | None = None" for pattern in PATTERNS]
    sound = [each for each in fields if agreed(ONE_FIELD.format(each))]
    assert len(sound) == PATTERNS.index("^(?!b)")
    controller = declared(
        ONE_FIELD.format("int = 0" + "".join(f"\n    p{n}: {f}" for n, f in enumerate(sound)))
    )
    cluster.install_crds(definitions([controller]).values())
    try:
        for number in range(len(sound)):
            for text in TEXTS:
                write(cluster, controller.kind, {f"p{number}": text})
    finally:
        cluster.remove_crd(controller.kind)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sort", "written"),
    [
        ("str", "Annotated[str, {rule}]"),
        ("str", "list[Annotated[str, {rule}, sdk.limits(max_length=3)]]"),
        ("str", "Annotated[dict[str, Annotated[str, {rule}]], sdk.limits(max_length=20)]"),
        ("int", "dict[str, Annotated[int, {rule}]]"),
        ("list", "Annotated[list[int], {rule}]"),
        ("list", "Annotated[list[str], {rule}, sdk.limits(max_length=9)]"),
        ("list", "Annotated[list[Port], {rule}]"),
        ("dict", "Annotated[dict[str, str], {rule}]"),
        ("class", "dict[str, Annotated[Port, {rule}]]"),
    ],
)
def test_every_rule_with_and_without_bounds(agreed, sort, written):
    rules = [*RULES[sort], *MORE_RULES.get(sort, ()), *RULES["any"]]
    fields = [written.format(rule=f"sdk.rule({rule!r})") for rule in rules]
    assert {bool(agreed(ONE_FIELD.format(each))) for each in fields} == {True, False}


def test_the_budget_of_all_rules_together(agreed):
    field = "Annotated[str, sdk.rule(\"self.matches('^%s$')\")]" % ("a" * 100)
    more = [
        ONE_FIELD.format(field + "".join(f"\n    f{n}: {field}" for n in range(count))) for count in (11, 12)
    ]
    assert [bool(agreed(each)) for each in more] == [True, False]
