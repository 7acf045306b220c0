"""A Website is a Deployment of one image and, if it is exposed, a Service in front of it.

swcctl manifests crds --load website.py | kubectl apply -f -
swcctl run --load website.py
"""

from typing import Annotated

from swcctl import sdk


class WebsiteSpec(sdk.Fields):
    image: str
    """A container image that serves HTTP on port 80."""
    replicas: Annotated[int, sdk.limits(minimum=0)] = 1
    """How many Pods to run."""
    expose: bool = False
    """Whether to put a Service in front of the Pods."""


class Website(sdk.Resource, api="example.com/v1", columns={"Image": "spec.image"}):
    """A web server that runs from one image."""

    spec: WebsiteSpec


@sdk.controller(Website, owns=[sdk.Deployment, sdk.Service])
def reconcile(ctx: sdk.Context, site: Website) -> sdk.Result:
    labels = {"example.com/website": site.name}
    pod = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "web", "image": site.spec.image}]},
    }
    deployment = ctx.own(
        sdk.Deployment,
        site.name,
        spec={"replicas": site.spec.replicas, "selector": {"matchLabels": labels}, "template": pod},
    )
    if site.spec.expose:
        ctx.own(sdk.Service, site.name, spec={"selector": labels, "ports": [{"name": "http", "port": 80}]})
    return sdk.ready_when(deployment)
