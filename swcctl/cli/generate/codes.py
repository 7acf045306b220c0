"""The reference page of the findings' codes, from the checks that give them."""

from swcctl.diagnose import search  # noqa: F401  It describes the codes that no check gives.
from swcctl.diagnose.check import CODES
from swcctl.diagnose.examine import all_checks

_OPENING = """\
# Codes

Each finding of `triage` and `explain` has a code for its kind of fault. A code never changes its meaning,
so a script can go by it:

```sh
swcctl triage -o json | grep '"code"'
```

[triage.md](triage.md#reading-a-finding) has a finding's other parts.
`make generate` writes this page from the checks.
"""


def all_codes() -> dict[str, list[str]]:
    all_checks()
    return dict(sorted(CODES.items()))


def page() -> str:
    entries = (f"- `{code}`: {' '.join(paragraphs)}" for code, paragraphs in all_codes().items())
    return "\n".join([_OPENING, *entries, ""])
