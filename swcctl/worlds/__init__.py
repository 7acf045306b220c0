"""Where objects live: manifest files, Kubernetes or kcp, behind one seam (`world.World`)."""
