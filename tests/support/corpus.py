"""Other projects' files that some tests read in place. They are not ours to commit."""

import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ.get("TEST_CORPUS") or Path(__file__).parents[3] / "shared" / "upstream")


def corpus(name):
    """The path of a file or folder. Without it the test is skipped."""
    if not (CORPUS / name).exists():
        pytest.skip(f"set TEST_CORPUS to a folder that holds {name}")
    return CORPUS / name
