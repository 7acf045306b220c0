"""The kinds that write Secrets which others use, and the names that they give them."""

from swcctl.diagnose.links.link import text_at
from swcctl.model.objects import Object

_SUFFIXES = {
    ("SealedSecret", "bitnami.com"): ("",),
    ("KafkaUser", "kafka.strimzi.io"): ("",),
    ("Cluster", "postgresql.cnpg.io"): ("-app", "-ca", "-replication", "-server", "-superuser"),
    ("Cluster", "cluster.x-k8s.io"): ("-kubeconfig",),
}
"""The suffixes that each kind adds to its own name to name a Secret."""
_FIELDS = {
    ("Certificate", "cert-manager.io"): "spec.secretName",
    ("ExternalSecret", "external-secrets.io"): "spec.target.name",
}
"""The field in which each kind names its Secret. Without it, the Secret has the object's name."""
WRITERS = (*_FIELDS, *_SUFFIXES)


def secrets_written_by(writer: Object) -> list[str]:
    kind, name = (writer.key.kind.name, writer.key.kind.group), writer.key.name
    if kind in _SUFFIXES:
        return [name + suffix for suffix in _SUFFIXES[kind]]
    body = writer.body()
    if text_at(body, "spec.target.creationPolicy") in ("Merge", "None"):
        return []
    return [text_at(body, _FIELDS[kind]) or name]
