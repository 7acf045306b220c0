"""Kinds that only the tests of the API client use."""

from swcctl.model.kinds import Kind

GROUP = "client.swcctl.test"
WIDGET = Kind(GROUP, "Widget", "widgets", short_names=("wdg",))
GADGET = Kind(GROUP, "Gadget", "gadgets", namespaced=True)


def widget(name, kind=WIDGET, spec=None, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec or {}}
