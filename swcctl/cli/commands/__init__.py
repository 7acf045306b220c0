"""One module for each command: its `command` function and its `EXAMPLES`."""
