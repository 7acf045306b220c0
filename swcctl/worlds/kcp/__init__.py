"""kcp: many workspaces behind one kubeconfig."""
