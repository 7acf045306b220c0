"""Random operators, sound and unsound, as source; and random objects for a schema."""

PREAMBLE = """from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal
from swcctl import sdk
"""
PATTERNS = [
    *(
        "^[a-z]+$",
        r"^\w+$",
        r"^\S+$",
        r"^\D*$",
        r"\ba",
        r"^\pL+$",
        "^[[:alpha:]]+$",
        r"a\z",
        r"\Qa.\E",
        "(?i)^A",
    ),
    *("a(?i)B", "(?<n>a)", "(?P<n>a)", "^a{,2}$", r"\x{61}", "(?U)a+", "^(?!b)", "(?<=a)b", r"(a)\1", r"a\Z"),
    *("a++", "(?>a)", "(?x)a b", "(?#a)", r"\u0061", "a{1001}", r"\C", "(?P<é>a)", "[", r"[\b]", "(?a)a"),
]
RULES = {
    "any": ["self == oldSelf", "self != oldSelf", "self ==", "self", "slef == self", "self == null", "true"],
    "str": [
        *("self.size() < 3", "self.matches('^[a-z]+$')", "self.matches('(?!a)')", "self.startsWith(oldSelf)"),
        *("self.contains(oldSelf)", "self in ['a', 'ab']", "self in ['a', 1]", "self.lowerAscii() == self"),
        *("self.split('.').all(p, p.size() < 2)", "self.replace('a', 'bb') != 'bb'", "self + 'a' != 'aa'"),
        *("self > 1", "self.reverse() == self", "self >= oldSelf", "self.indexOf('b') < 0", "int(self) > 0"),
        "self == '' || duration(self) < duration('1d')",
    ],
    "int": [
        "self % 2 == 0",
        "self >= oldSelf",
        "self < 2.5",
        "self == 1.0",
        "string(self) != '2'",
        "6 / self > 2",
    ],
    "float": ["self > 1", "self == 1", "self * 2.0 < 5.0"],
    "bool": ["self || !oldSelf"],
    "time": [
        "self > timestamp('2026-01-01T06:00:00Z')",
        "self > timestamp('then')",
        "self.getFullYear() == 2026",
    ],
    "bytes": ["self.size() == 1", "self != b'a'"],
    "union": ["type(self) == int ? self > 0 : self.endsWith('b')", "self != 0"],
    "list": [
        *("self.size() < 2", "self.all(x, x == self[0])", "self.all(x, self.exists_one(y, x == y))"),
        *("oldSelf.all(x, x in self)", "sets.contains(self, oldSelf)", "self.all(i, x, i < 1)"),
        *("self.all(x, x.matches('^a'))", "self.filter(x, x > 1).size() == 0", "self.join(',') != 'a'"),
        *("self.map(x, x.a).size() < 2", "self.exists(x, has(x.b))"),
    ],
    "dict": [
        "'a' in self",
        "self.all(k, k.matches('^a'))",
        "self.all(k, self[k] == oldSelf[k])",
        "has(self.a)",
    ],
    "class": [
        *("has(self.a) || has(self.b)", "has(self.a) == has(oldSelf.a)", "self.a == self.b", "has(self.zz)"),
        *("!has(self.b) || self.b == oldSelf.b", "self.?a == oldSelf.?a", "self.?b.hasValue()"),
        *("has(self.podIP)", "has(self.x__dash__y)", "has(self.namespace)", "self.a.size() > 0"),
    ],
}
TEXTS = ["", "a", "ab", "aB", "b", "a\n", "é", "a.b", "1", "a\u00a0", "abcde"]
SCALARS = {
    "str": ("str", ["'a'", "''", "'abcde'", "1"]),
    "int": ("int", ["0", "2", "7", "2**63", "'a'", "True"]),
    "float": ("float", ["1.5", "1"]),
    "bool": ("bool", ["True", "0"]),
    "datetime": ("time", ["datetime(2026, 2, 1, tzinfo=UTC)", "datetime(2026, 2, 1)"]),
    "date": ("time", ["date(2026, 2, 1)"]),
    "bytes": ("bytes", ["b'a'", "b''"]),
    "Literal['a', 'b']": ("enum", ["'a'", "'c'"]),
    "int | str": ("union", ["1", "'ab'"]),
    "Annotated[int, sdk.limits(minimum=1)] | str": ("union", ["1", "0"]),
    "Any": ("any", ["1", "{'a': [1]}"]),
    "dict[str, Any]": ("any", ["{}", "{'a': 1}", "[]"]),
}


class Operator:
    def __init__(self, random, name):
        self._random, self._classes = random, []
        spec, _ = self._class(2)
        self.source = "\n".join(
            [
                PREAMBLE,
                *self._classes,
                f"class {name}(sdk.Resource, api='generated.swcctl.test/v1'):\n    spec: {spec}",
                f"@sdk.controller({name})\ndef reconcile(ctx, it): ...",
            ]
        )

    def _perhaps(self, chance):
        return self._random.random() < chance

    def _rule(self, sort):
        suited = RULES[sort if sort in RULES and self._perhaps(0.8) else "any"]
        return f"sdk.rule({self._random.choice(suited)!r})"

    def _class(self, depth):
        lines, arguments = [], []
        for name in "ab"[: self._random.randint(1, 2)]:
            written, defaults = self._type(depth)
            default = self._random.choice(defaults) if self._perhaps(0.25) else None
            if self._perhaps(0.4):
                written, default = f"{written} | None", "None" if self._perhaps(0.95) else None
            if default is None:
                arguments.append(f"{name}={defaults[0]}")
            if self._perhaps(0.1):
                in_json = self._random.choice(["podIP", "namespace"] if name == "a" else ["x-y"])
                default = f"sdk.field(name={in_json!r}{f', default={default}' if default else ''})"
            lines.append(f"    {name}: {written}{f' = {default}' if default else ''}")
        name = f"Part{len(self._classes)}"
        rules = f", rules=[{self._rule('class')}]" if self._perhaps(0.25) else ""
        self._classes.append("\n".join([f"class {name}(sdk.Fields{rules}):", *lines]))
        return name, [f"{name}({', '.join(arguments)})", "{}", "{'zz': 1}"]

    def _type(self, depth):
        """Its source, and some defaults."""
        sort = self._random.choice(["list", "dict", "class", "str", "", ""] if depth else ["str", "", ""])
        if sort == "class":
            written, defaults = self._class(depth - 1)
        elif sort in ("list", "dict"):
            inner, (default, *_) = self._type(depth - 1)
            written = f"list[{inner}]" if sort == "list" else f"dict[str, {inner}]"
            defaults = ["[]", f"[{default}]"] if sort == "list" else ["{}", f"{{'a': {default}}}"]
        else:
            written = sort or self._random.choice(list(SCALARS))
            sort, defaults = SCALARS[written]
        notes = [self._rule(sort)] if self._perhaps(0.3) else []
        if sort in ("str", "list", "dict") and self._perhaps(0.5):
            bound = self._random.choice(["min_length=1", "max_length=2", "max_length=300", "max_length=5000"])
            notes.append(f"sdk.limits({bound})")
        if sort in ("int", "float") and self._perhaps(0.5):
            notes.append("sdk.limits(minimum=1, maximum=5)")
        if sort == "str" and self._perhaps(0.3):
            notes.append(f"sdk.limits(pattern={self._random.choice(PATTERNS)!r})")
        return f"Annotated[{written}, {', '.join(notes)}]" if notes else written, defaults


def sample(random, schema):
    """Mostly of the schema's type."""
    if random.random() < 0.03:
        # A server overlooks a list where text of some format should be.
        return random.choice([1, "a", True, 1.5, {} if "format" in schema else [], {}])
    if "properties" in schema:
        fields = schema["properties"].items()
        return {name: sample(random, inner) for name, inner in fields if random.random() < 0.8}
    if "additionalProperties" in schema:
        return {
            name: sample(random, schema["additionalProperties"]) for name in "ab" if random.random() < 0.6
        }
    if "items" in schema:
        return [sample(random, schema["items"]) for _ in range(random.randint(0, 3))]
    choices = {
        "string": TEXTS,
        "int64": [0, 1, 2, 4, 7],
        "number": [0, 1, 1.5, 9.5],
        "boolean": [True, False],
        "date-time": [
            "2026-01-01T07:00:00Z",
            "2026-01-01T07:00:00.5+02:00",
            "2026-01-01T07:00:00",
            "2026-01-01",
        ],
        "date": ["2026-01-01", "2026-02-01", "2026-02-30"],
        "byte": ["YQ==", "YWI=", "YQ", ""],
        "object": [{}, {"a": 1}, {"a": {"b": 2}}],
        None: [0, 1, "a", "ab"],
    }
    return random.choice(schema.get("enum") or choices[schema.get("format") or schema.get("type")])
