"""Why an object is as it is: the reconciler run without applying it, and its blame followed."""
