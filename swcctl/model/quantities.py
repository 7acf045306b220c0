"""Quantities such as `500m` and `1Gi`, which an API server stores in a spelling of its own."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2}$)?)([KMGTPE]i|[numkMGTPE]|)", re.ASCII
)
_FACTORS = {
    "": Fraction(1),
    **{prefix: Fraction(1, 1000**power) for power, prefix in enumerate("mun", 1)},
    **{prefix: Fraction(1000**power) for power, prefix in enumerate("kMGTPE", 1)},
    **{f"{prefix}i": Fraction(1024**power) for power, prefix in enumerate("KMGTPE", 1)},
}


def parse_quantity(value: object) -> Fraction | None:
    found = _QUANTITY.fullmatch(str(value))
    return Fraction(found[1]) * _FACTORS[found[2]] if found else None


def thousandths(value: object) -> int | None:
    """A quantity in thousandths, rounded up as Kubernetes does. Integers add up far faster than fractions."""
    return _thousandths(str(value))


@lru_cache(4096)
def _thousandths(text: str) -> int | None:
    amount = parse_quantity(text)
    return None if amount is None else math.ceil(amount * 1000)


def format_quantity(amount: int, resource: str) -> str:
    """Thousandths of a resource such as `cpu` or `requests.memory`, exactly and in the largest unit."""
    whole, rest = divmod(amount, 1000)
    if rest:
        return _with_decimals(amount) if whole >= 1024 and _is_bytes(resource) else f"{amount}m"
    units = ("Ti", "Gi", "T", "G", "Mi", "M", "Ki") if whole and _is_bytes(resource) else ()
    return next(
        (f"{whole // _FACTORS[unit]}{unit}" for unit in units if not whole % _FACTORS[unit]), str(whole)
    )


def _with_decimals(amount: int) -> str:
    """A server stores `1.4Gi` as `1503238553600m`. Any other part of a byte is rounded up."""
    for unit in ("Ti", "Gi", "Mi", "Ki"):
        count, rest = divmod(amount, _FACTORS[unit])
        if count >= 1000 and not rest:
            return f"{count // 1000}.{count % 1000:03}".rstrip("0") + unit
    return str(amount // 1000 + 1)


def rounded_down(amount: int, resource: str) -> int:
    """Round an amount of bytes down to whole mebibytes, for readability."""
    return amount - amount % (1000 * 2**20) if _is_bytes(resource) else amount


def _is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or "hugepages-" in resource
