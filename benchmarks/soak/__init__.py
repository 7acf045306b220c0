"""Churn and faults against two replicas on real servers. docs/faults.md has the result.

It starts etcd, kube-apiserver, Vault, three simulated relays and two `--leader-elect` replicas with the
default 15 s Lease, all on loopback. A replica that exits is restarted within 2 s. For 10 minutes, up to 20
changes a second edit, delete and recreate 1,000 objects of the five kinds and the 160 that they refer to.
The seed fixes the random choices but not the timing.

1. Faults, for the first half. The API server is down for 2 minutes, which do not count towards the 10. Then,
   in shuffled rounds, the leader gets SIGKILL, SIGTERM, or SIGSTOP until it has been replaced; links are cut,
   or frozen until the leader has been replaced; and the API server is killed and restarted.
2. One leader, for the second half, with links cut every 20 s. Its RSS is sampled each second.
3. Checks, on the state that this same leader has kept up to date. It gets 90 s to settle.

The checks:

- Statuses and finalizers equal those of a fresh `reconcile-once --dry-run` on the same objects, exported
  without their statuses. Times are ignored, and relay counters need only be present.
- Vault has exactly the applied grants' roles, and both replicas serve exactly the ready Exposures.
- Every ChildApplication goes, once it and its workspace are deleted.
- The last two thirds of the RSS samples are cut into 20 s intervals. The median interval's growth, over all
  the intervals, is at most 2 MiB, or about 600 bytes a change. Single steps may total 24 MiB.
- No traceback is logged, and no replica exits unless told to or for want of the cluster or the Lease.

The fresh run uses the same reconcilers, so the soak finds missed reconciles and stale state, but not a
reconciler that decides wrongly. Each check has been seen to fail on a copy of swcctl with a planted fault.
"""
