"""Delays that double."""


def doubling(failures: int, first: float, longest: float) -> float:
    """The wait after `failures` failures in a row, counted from 1."""
    return min(first * 2.0 ** min(failures - 1, 32), longest)
