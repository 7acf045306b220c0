"""Seeded YAML and JSON, written in the many ways that people and tools write them."""

import base64
import json
import random

WORDS = """y Y yes YES yEs n No on ON oN off true True tRUE false null Null nULL ~ << = a a:b a#b -a é 🙂 .
    2026-01-02 2026-01-02T03:04:05Z 12:30 1.2.3 1e999 .iNf +.nan 0x 0b2 0o8 089 0x1p3 0b-1 1_000 +_1 _1 .5_0
    ._5 9223372036854775807 9223372036854775808 -9223372036854775809 18446744073709551616 1e19 1e21 -0.0
    1234567890123456789.0 0xFFFFFFFFFFFFFFFF +0xFFFFFFFFFFFFFFFF 0777777777777777777777777"""
KEYS = """a b c d '<<' "e" 80 0x1F 010 on n 1.5 1e3 1e6 123456.0 0.1234567891 1e-7 1e39 -.inf .nan 12:30"""
TAGGED = (
    *("!!str 1", "!!str", "!!int '7'", "!!int 0x10", "!!float 1", '!!float "0x10"', "!!bool 'on'"),
    *("!!null ~", "!!timestamp 2026-01-02", "!!map a", "!Ref 1", "! 1", "! 'on'", "!!merge <<"),
)
ESCAPES = ("a", " ", "#", ":]", "'", r"\'", r"\\", r"\\'", r"\"", r"\n", r"\t", r"\x41", r"\u00e9", r"\_")


class Samples:
    """Every sample is one that kubectl accepts, so that one process can read them all."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def yaml(self, indent):
        """What follows `key:`. Half use only what libyaml reads unaided, so that both readings are tried."""
        self._anchors, self._count, self._unusual = {}, 0, self.pick([True, False])
        return self._node(indent, depth=3, flow=False)

    def json(self, depth=2):
        space = self.pick(["", " ", "\n", "\t", "\r\n"])
        if depth and self.random.random() < 0.7:
            values = [self.json(depth - 1) for _ in range(self.random.randrange(4))]
            if self.pick([True, False]):
                return f"[{space}{','.join(values)}]"
            names = self.random.sample(["a", "<<", "1", "y", "é"], len(values))
            return "{" + ",".join(f'"{n}"{space}:{v}' for n, v in zip(names, values, strict=True)) + "}"
        text = self._some(["a", " ", "/", "\x7f", "\x85", "\u2028", "🙂", "\n", "#", "\\"])
        numbers = ["1.0", "-0", "1E+2", "0.1e-7", "12345678901234567890", "9223372036854775807"]
        literal = self.pick([*numbers, "true", "null", r'"\ud83d"', r'"\/"'])
        return self.pick([literal, json.dumps(text), json.dumps(text, ensure_ascii=False)])

    def _some(self, parts):
        return "".join(self.random.choices(parts, k=self.random.randint(1, 5)))

    def _node(self, indent, depth, flow, shape=None):
        aliases = [name for name, held in self._anchors.items() if held and shape in (None, held)]
        if aliases and self.random.random() < 0.25:
            return f" *{self.pick(aliases)} "
        shape = shape or self.pick(["scalar", "mapping", "list"] if depth > 0 else ["scalar"])
        self._count += 1
        anchor = self.random.random() < 0.3 and (self.pick("pq") if self._unusual else f"a{self._count}")
        if anchor:
            self._anchors[anchor] = None
        if shape == "scalar":
            text = " " + self._scalar(indent, flow)
        else:
            tag = self.pick([""] * 9 + [" !!set", " !!omap", " !Thing"])
            text = tag + self._collection(indent, depth, flow or self.random.random() < 0.3, shape)
        if anchor and self._anchors[anchor] is None:
            self._anchors[anchor] = shape
        return f" &{anchor}{text}" if anchor else text

    def _collection(self, indent, depth, flow, shape):
        parts = []
        for key in self.random.sample(KEYS.split()[: self.pick([4, -2])], self.random.randint(1, 4)):
            if shape == "list":
                parts.append(("" if flow else "-") + self._node(indent + 2, depth - 1, flow))
            elif depth > 0 and self.random.random() < 0.25:
                count = self.pick([1, 1, 2])
                sources = [self._node(indent + 2, depth - 1, True, "mapping") for _ in range(count)]
                parts.append("<<:" + (sources[0] if count == 1 else f" [{','.join(sources)}]"))
            else:
                parts.append(f"{key}:{self._node(indent + 2, depth - 1, flow)}")
                if self.random.random() < 0.2 and not {"&", "*"} & set(parts[-1]):
                    parts.append(parts[-1])
        if flow:
            return (" [%s]" if shape == "list" else " {%s}") % ", ".join(parts)
        return "".join(f"\n{' ' * indent}{part}" for part in parts)

    def _scalar(self, indent, flow):
        margin = "\n" + " " * indent
        escapes = [each for each in ESCAPES if self._unusual or each != r"\'"]
        forms = [
            self.pick(WORDS.split()),
            self.pick(WORDS.split()),
            self.pick(["0", "1", "-1", "+0", ".5", "0x", "0b", "0o", "+_"]) + self._some("0178_.eE-+xbF"),
            self.pick([each for each in TAGGED if self._unusual or not each.startswith("! ")]) + " ",
            "!!binary " + base64.b64encode(self.pick([b"hi", "é".encode(), b"\xe2\x82", b"\xff"])).decode(),
            f'"{self._some([*escapes, margin])}"',
            "'" + self._some(["a", " ", "''", "\\", '"', "1", ":,", margin]) + "'",
        ]
        if not flow:
            lines = self._some([margin + "a", margin + r" b\'", margin + "# c:]", "\n"])
            forms += ["", f"a{margin}b # c", self.pick(["|", ">", "|-", ">+"]) + margin + "x" + lines]
        elif self._unusual:
            forms.append("a:b" if self.pick([True, False]) else "[a:, b:]")
        return self.pick(forms)
