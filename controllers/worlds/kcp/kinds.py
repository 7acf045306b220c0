"""kcp's own kinds, and the export through which it publishes Workspaces."""

from controllers.model.kinds import Kind

APIS = "apis.kcp.io"
EXPORT = Kind(APIS, "APIExport", "apiexports")
SLICE = Kind(APIS, "APIExportEndpointSlice", "apiexportendpointslices")
BINDING = Kind(APIS, "APIBinding", "apibindings", "v1alpha2")
LOGICAL_CLUSTER = Kind("core.kcp.io", "LogicalCluster", "logicalclusters")

TENANCY_EXPORT = "tenancy.kcp.io"
"""It is in `root`."""

OWNER_ANNOTATION = "experimental.tenancy.kcp.io/owner"
"""kcp sets it on a new Workspace, except for system:masters, whose Workspace never opens without it."""
