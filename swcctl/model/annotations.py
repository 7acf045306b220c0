"""The annotations by which people drive a running controller.

They are not status fields, because a real installation's schemas would drop those.
"""

GROUP = "swcctl.socialweb.computer"

PAUSED = f"{GROUP}/paused"
"""Present while the object is to be left as it is. The value is the reason."""
SUSPEND_REASON = f"{GROUP}/suspend-reason"
"""Why the object was suspended."""
BEFORE_SUSPEND = f"{GROUP}/before-suspend"
"""The part of the object that `suspend` changed, as JSON, for `resume` to restore."""
REQUESTED = f"{GROUP}/reconcile-requested"
HANDLED = f"{GROUP}/reconcile-handled"
"""The controller copies REQUESTED here after a pass."""

APPLIED = f"{GROUP}/applied"
"""On a child, a digest of what its controller last applied."""
OWNER = f"{GROUP}/owner"
"""On a child, its owner, where an owner reference cannot say."""
PATCH = f"{GROUP}/patch."
"""Begins the name of one on a patched object, which tells whose the patch is."""
ONCE = f"{GROUP}/once."
"""Begins the name of one on an object of someone else's kind, which tells what has been done once for it."""

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""kubectl's own, which repeats the whole manifest."""
