"""Other projects' files that some tests read in place. They are not ours to commit."""

import os
from pathlib import Path

import pytest


def corpus(name):
    """The path of a file or folder. Without it the test is skipped."""
    folder = os.environ.get("TEST_CORPUS")
    if not (folder and Path(folder, name).exists()):
        pytest.skip(f"set TEST_CORPUS to a folder that holds {name}")
    return Path(folder, name)
