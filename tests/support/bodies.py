"""Manifests for tests."""

import json

import yaml

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.keys import PATH_ANNOTATION, ROOT, Key
from swcctl.model.kinds import guess_kind, split_api_version
from swcctl.model.objects import parse_object
from swcctl.registry import known_kinds
from swcctl.runtime.observations import OBSERVATION

DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def manifest(kind, name, spec=None, status=None, workspace=ROOT, **metadata):
    metadata = {"name": name, **({"namespace": "default"} if kind.namespaced else {}), **metadata}
    if workspace != ROOT:
        metadata["annotations"] = {**metadata.get("annotations", {}), PATH_ANNOTATION: workspace}
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    return body | {name: part for name, part in (("spec", spec), ("status", status)) if part is not None}


def as_object(body):
    group, _ = split_api_version(body["apiVersion"])
    guess = guess_kind(body["apiVersion"], body["kind"], namespaced="namespace" in body["metadata"])
    kind = next((kind for kind in known_kinds() if (kind.group, kind.name) == (group, body["kind"])), guess)
    return parse_object(kind, json.dumps(body).encode())


def key_of(body) -> Key:
    return as_object(body).key


def save(path, *bodies):
    """Replace the file in one step, as editors do."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(yaml.safe_dump_all(bodies))
    draft.replace(path)
    return path


def observation(source, subject, name="seen", **seen):
    return manifest(OBSERVATION, name, {"source": source, "subject": subject, "seen": seen})


def relay_status(name="foo", ref="main", **more):
    return manifest(RELAY_STATUS, name, {"relayRef": {"name": ref} if isinstance(ref, str) else ref}, **more)


def relay(name="main", url="http://relay.test", **more):
    return manifest(RELAY, name, status={"phase": "Running", "endpoint": url}, **more)


def thing(name, status=None, **refs):
    """Of a kind that swcctl knows nothing of, with a `<field>Ref` to another for each keyword."""
    spec = {f"{field}Ref": {"kind": "Thing", "name": target} for field, target in refs.items()}
    body = {"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": name}, "spec": spec}
    return body | {"status": status or {"phase": "Pending"}}


def held_by(manager, field="conditions"):
    """Metadata which says that `manager` writes the status."""
    return {"managedFields": [{"manager": manager, "fieldsV1": {"f:status": {f"f:{field}": {}}}}]}


def condition(status, type_="Ready"):
    """One condition of a status, or {} if it has none of that type."""
    return next((each for each in (status or {}).get("conditions", ()) if each["type"] == type_), {})


def timeless(value):
    """A status without what depends on the clock."""
    if isinstance(value, dict):
        return {k: timeless(v) for k, v in value.items() if k not in ("lastTransitionTime", "appliedAt")}
    return [timeless(each) for each in value] if isinstance(value, list) else value
