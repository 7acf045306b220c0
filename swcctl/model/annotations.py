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
"""The prefix of the annotation that records who owns a patch on an object."""
ONCE = f"{GROUP}/once."
"""The prefix of the annotation that records what has been done once for an object of someone else's kind."""

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""kubectl's annotation, which repeats the whole manifest."""
