"""What the promise tests share: where the data is, and how output becomes lines that can be compared."""

import json
import os
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

GIVEN = Path(__file__).parent / "given"
RELEASED = Path(__file__).parent / "released"
OFFLINE = ("-f", "world.yaml", "--offline")
CONTROLLERS = ("relaystatus", "childapplication", "exposurelocal", "guestidentitygrant", "workspacestatus")


def still_holds(name, lines):
    """Assert that `lines` has every line of released/NAME.txt. It may have more."""
    path, lines = RELEASED / f"{name}.txt", set(lines)
    if os.environ.get("CAPTURE_PROMISES") and not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    promised = set(path.read_text().splitlines())
    assert promised, f"{path} promises nothing"
    assert not promised - lines, f"no longer true of {name}:\n" + "\n".join(sorted(promised - lines))


def leaves(document, path=""):
    """(path, value) of each scalar and each empty collection, with paths as jq writes them."""
    if document and isinstance(document, dict):
        for key, value in document.items():
            yield from leaves(value, f"{path}.{key}")
    elif document and isinstance(document, list):
        for value in document:
            yield from leaves(value, f"{path}[]")
    else:
        yield path, document


def keys(*documents):
    """Lines such as `.reads[].result: str`."""
    found = (leaf for each in documents for leaf in leaves(each))
    return {f"{path}: {type(value).__name__}" for path, value in found if value not in (None, [], {})}


def values(document, prefix=""):
    """Lines such as `.health = "ready"`, less those that tell the time."""
    return {
        f"{prefix}{path} = {json.dumps(value)}"
        for path, value in leaves(document)
        if not path.endswith(("Time", "appliedAt")) and value not in (None, [], {})
    }


def fetch(url, method="GET", **headers):
    return httpx.request(method, url, headers=headers, trust_env=False, timeout=60)


def metrics(probes):
    return list(text_string_to_metric_families(fetch(f"{probes}/metrics").text))


def samples(probes, name):
    return [each for family in metrics(probes) for each in family.samples if each.name == name]


def all_reconciled(probes, *, ready):
    """Whether each of world.yaml's eight owned objects has a verdict, and this many are ready."""
    counts = [(each.labels["health"], each.value) for each in samples(probes, "swcctl_objects")]
    return sum(n for _, n in counts) == 8 and sum(n for health, n in counts if health == "ready") == ready
