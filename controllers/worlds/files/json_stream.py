"""JSON that is not YAML too: several values in a row, as jq prints them, or an escaped surrogate pair."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from controllers.worlds.files import dialect, scalars

_VALUE_START = re.compile(r"[^ \t\r\n]")


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, within the limits on YAML. Raises JSONDecodeError."""
    line, end, decoder = 1, 0, json.JSONDecoder(parse_constant=str)
    while found := _VALUE_START.search(text, end):
        begin = found.start()
        line += text.count("\n", end, begin)
        try:
            value, end = decoder.raw_decode(text, begin)
            value = _as_go_reads(value, 1, count(1))
        except json.JSONDecodeError:
            raise
        except RecursionError:
            problem = f"nested more than {dialect.MAX_DEPTH} levels deep"
            raise json.JSONDecodeError(problem, text, begin) from None
        except _TooManyNodes:
            problem = f"one value has more than {dialect.MAX_NODES:,} nodes; split it"
            raise json.JSONDecodeError(problem, text, begin) from None
        except (ValueError, OverflowError):
            raise json.JSONDecodeError("a number is too large", text, begin) from None
        yield line, value
        line += text.count("\n", begin, end)


class _TooManyNodes(Exception):
    pass


def _as_go_reads(value: Any, depth: int, nodes: Iterator[int]) -> Any:
    if depth > dialect.MAX_DEPTH:
        raise RecursionError
    if next(nodes) > dialect.MAX_NODES:
        raise _TooManyNodes
    if isinstance(value, dict):
        return {
            _as_go_reads(name, depth + 1, nodes): _as_go_reads(item, depth + 1, nodes)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_as_go_reads(item, depth + 1, nodes) for item in value]
    return scalars.well_formed(value) if isinstance(value, str) else scalars.as_value(value)
