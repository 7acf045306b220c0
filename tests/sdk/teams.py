"""An operator that uses whichever of patches, far children, probes and actions its spec asks for."""

from swcctl import sdk

RUNS, DELETED = [], []
VAULT = {"token": "s3cr3t-from-the-vault", "pin": 90817263541}


class TeamSpec(sdk.Fields):
    labels: dict[str, str] = {}
    """Patched onto the ConfigMap `shared`."""
    homes: list[str] = []
    """Each namespace gets a ConfigMap."""
    retain: bool = False
    adopt: bool = False
    bucket: bool = False
    vault: bool = False
    welcome: str = ""
    size: int = 1


class TeamStatus(sdk.Fields):
    greeted: str | None = None


class Team(sdk.Resource, api="teams.swcctl.test/v1"):
    spec: TeamSpec
    status: TeamStatus


class Bucket(sdk.External):
    async def apply(self, ctx):
        pass

    async def delete(self, ctx):
        DELETED.append(self.name)


class Vault(sdk.Probe):
    async def read(self, ctx):
        return VAULT


class Welcome(sdk.Action):
    text: str

    async def run(self, ctx):
        RUNS.append((ctx.namespace, self.text))
        await ctx.cluster.create(sdk.ConfigMap, f"welcome-{self.text}", data={"text": self.text})
        await ctx.cluster.patch(sdk.ConfigMap, f"welcome-{self.text}", data={"seen": "yes"})
        return (await ctx.cluster.get(sdk.ConfigMap, f"welcome-{self.text}")).data["text"].upper()


@sdk.controller(
    Team,
    owns=[sdk.ConfigMap, sdk.Secret],
    patches=[sdk.ConfigMap],
    external=[Bucket, Vault, Welcome],
    across_namespaces=True,
)
def reconcile(ctx, team):
    spec = team.spec
    if spec.size > 9:
        return sdk.failed("TooLarge", "a team has at most 9", field="spec.size", advice="Split the team")
    if spec.labels:
        ctx.patch(ctx.require(sdk.ConfigMap, "shared", via="spec.labels"), metadata={"labels": spec.labels})
    for home in spec.homes:
        with ctx.independently():
            if home == "crash":
                raise RuntimeError("no such home")
            fields = {"metadata": {"namespace": home}, "data": {"team": team.name}}
            ctx.own(sdk.ConfigMap, team.name, retain=spec.retain, adopt=spec.adopt, **fields)
    if spec.vault:
        token = ctx.observe(Vault(), every=30)["token"]
        ctx.own(sdk.Secret, team.name, stringData={"token": token})
        ctx.event("Read", f"the token is {token}")
    if spec.bucket:
        ctx.ensure(Bucket(name=team.uid), retain=spec.retain)
    if spec.welcome:
        team.status.greeted = ctx.run(Welcome(text=spec.welcome), key=spec.welcome)
    ctx.gauge("team_size", spec.size)
    return sdk.ready()
