"""Exposure schemas that, like the Go controllers', name every status field and prune any other."""

from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.runtime.crds import definitions
from tests.support.kube_admin import path_of
from tests.support.waiting import until


def crd_with(*names):
    """`names` are those that it has for the address."""
    crd = definitions([CONTROLLER])[EXPOSURE]
    status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    del status["x-kubernetes-preserve-unknown-fields"], status["properties"]["address"]
    status["properties"] |= {name: {"type": "string"} for name in names}
    return crd


def addresses(status):
    return {name: value for name, value in (status or {}).items() if name in ("address", "url")}


def until_published(admin, *names):
    """Wait until the OpenAPI document, which lags behind a schema, has just these names for the address."""

    def published():
        answer = admin.http.get("/openapi/v3" + path_of(EXPOSURE).rpartition("/")[0])
        schemas = answer.json()["components"]["schemas"] if answer.is_success else {}
        schema = schemas.get("computer.socialweb.exposure.v1alpha1.Exposure")
        return schema and addresses(schema["properties"]["status"]["properties"]).keys() == set(names)

    until(published)
