"""A controller for `--load`, whose kind has no APIExport."""

from swcctl import sdk


class GreetingSpec(sdk.Fields):
    text: str


class Greeting(sdk.Resource, api="example.com/v1"):
    spec: GreetingSpec


@sdk.controller(Greeting, owns=[sdk.ConfigMap, sdk.Secret], reads=[sdk.Secret])
def reconcile(ctx: sdk.Context, greeting: Greeting) -> sdk.Result:
    login = ctx.require(sdk.Secret, "login")
    if greeting.spec.text:
        ctx.own(sdk.ConfigMap, greeting.name, data={"text": greeting.spec.text})
    ctx.own(sdk.Secret, greeting.name, stringData={"copy": login["password"]})
    return sdk.ready()
