"""A Database is a PostgreSQL server whose password and data outlive mistakes.

swcctl manifests crds --load database.py | kubectl apply -f -
swcctl run --load database.py

Deleting a Database leaves its Secret, its claim and the Jobs of its migrations, and a new one of that name
takes them up again. To start afresh, delete those too.
"""

import asyncio
import secrets
import struct
from typing import Annotated, Any

from swcctl import sdk

PORT = 5432


class Migrations(sdk.Fields):
    image: str
    """It is run with the PG* variables of libpq, and is to bring the schema to $VERSION."""
    version: Annotated[str, sdk.limits(pattern=r"^[a-z0-9]+([.-][a-z0-9]+)*$", max_length=20)]
    """The image is run once for each."""


class DatabaseSpec(sdk.Fields):
    image: str = "postgres:17"
    storage: str = "1Gi"
    """The size of its claim."""
    migrations: Migrations | None = None


class DatabaseStatus(sdk.Fields):
    version: str | None = None
    """That of the schema."""
    state: str | None = None
    """What the server answers to a connection."""


class Database(sdk.Resource, api="db.example.com/v1", columns={"Version": "status.version"}):
    """A PostgreSQL server."""

    spec: DatabaseSpec
    status: DatabaseStatus


class Settings(sdk.Settings):
    database_host: str = "{name}.{namespace}.svc"
    """Where the operator reaches a Database. Outside the cluster, forward the port and give 127.0.0.1."""
    database_port: int = PORT


class ServerState(sdk.Probe):
    """As `pg_isready` asks: it begins to log in, and needs no password."""

    host: str
    port: int

    async def read(self, ctx: sdk.ExternalContext) -> str:
        login = struct.pack("!i", 3 << 16) + b"user\0postgres\0\0"
        try:
            async with asyncio.timeout(5):
                reader, writer = await asyncio.open_connection(self.host, self.port)
                try:
                    writer.write(struct.pack("!i", 4 + len(login)) + login)
                    answer = await reader.read(1024)
                finally:
                    writer.close()
        except OSError:
            return "Unreachable"
        # 57P03 is cannot_connect_now: the server is starting, recovering or shutting down.
        return "Rejecting" if not answer or b"C57P03\0" in answer else "Accepting"


@sdk.controller(
    Database,
    owns=[sdk.Service, sdk.StatefulSet],
    once=[sdk.Secret, sdk.Job],
    reads=[sdk.PersistentVolumeClaim],
    external=[ServerState],
    settings=Settings,
)
def reconcile(ctx: sdk.Context, db: Database) -> sdk.Result:
    # PostgreSQL reads the password only when it makes its data, so a new one would open nothing.
    claim = ctx.get(sdk.PersistentVolumeClaim, f"data-{db.name}-0")
    if claim and not ctx.get(sdk.Secret, db.name):
        return sdk.blocked(
            "PasswordGone",
            f"{claim} holds data, but secret/{db.name} with its password has gone",
            advice=f"Restore secret/{db.name} from a backup",
        )
    ctx.once(sdk.Secret, db.name, retain=True, adopt=True, stringData={"password": secrets.token_urlsafe()})

    labels = {"db.example.com/database": db.name}
    ctx.own(sdk.Service, db.name, spec={"selector": labels, "ports": [{"port": PORT}]})
    server = ctx.own(sdk.StatefulSet, db.name, spec=server_for(db, labels))
    if not server.is_ready:
        return sdk.waiting_for(server)

    if (migrations := db.spec.migrations) is not None:
        name = f"{db.name}-migrate-{migrations.version}"
        # It stays with the data, so that a new Database of this name does not run it again.
        job = ctx.once(sdk.Job, name, retain=True, spec=job_for(db, migrations))
        if not job.is_ready:
            return sdk.waiting_for(job)
        db.status.version = migrations.version

    host = ctx.settings.database_host.format(name=db.name, namespace=db.namespace)
    db.status.state = ctx.observe(
        ServerState(host=host, port=ctx.settings.database_port), every=30, public=True
    )
    # Its Pod's readiness probe decides whether it is ready. This tells how it looks from the operator.
    ctx.condition("Reachable", db.status.state == "Accepting", db.status.state)
    ctx.gauge("database_reachable", db.status.state == "Accepting")
    return sdk.ready(f"it serves at {db.name}.{db.namespace}.svc:{PORT}")


def server_for(db: Database, labels: dict[str, str]) -> dict[str, Any]:
    container = {
        "name": "postgres",
        "image": db.spec.image,
        "env": [password_in("POSTGRES_PASSWORD", db), {"name": "PGDATA", "value": "/data/postgres"}],
        "ports": [{"containerPort": PORT}],
        "readinessProbe": {"exec": {"command": ["pg_isready", "--host=127.0.0.1"]}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": db.spec.storage}}}
    return {
        "serviceName": db.name,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
    }


def job_for(db: Database, migrations: Migrations) -> dict[str, Any]:
    values = {"PGHOST": db.name, "PGUSER": "postgres", "VERSION": migrations.version}
    env = [*({"name": name, "value": value} for name, value in values.items()), password_in("PGPASSWORD", db)]
    container = {"name": "migrate", "image": migrations.image, "env": env}
    # A migration that has failed half-way needs a person.
    return {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}


def password_in(variable: str, db: Database) -> dict[str, Any]:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": db.name, "key": "password"}}}
