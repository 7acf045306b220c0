"""kcp's own kinds, and the export through which it publishes Workspaces."""

from controllers.model.kinds import Kind

APIS = "apis.kcp.io"
EXPORT = Kind(APIS, "APIExport", "apiexports")
SLICE = Kind(APIS, "APIExportEndpointSlice", "apiexportendpointslices")
BINDING = Kind(APIS, "APIBinding", "apibindings", "v1alpha2")
LOGICAL_CLUSTER = Kind("core.kcp.io", "LogicalCluster", "logicalclusters")

TENANCY_EXPORT = "tenancy.kcp.io"
"""It is in `root`."""
