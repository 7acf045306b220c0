"""What a collection keeps of a variable, an argument or a file of settings.

Any word there may be a password, under any name. So a word goes unless it is known to be something else: an
address, a flag, a small number, the name of an object, or a word that a finding prints anyway.
"""

import re
from collections.abc import Collection

from swcctl.model.masking import masked
from swcctl.model.objects import REDACTED

_APART = r"""\s=,;:"'()\[\]{}|&/@?\\"""
WORD = re.compile(rf"[^{_APART}]++")
_START, _END = rf"(?<![^{_APART}])", rf"(?![^{_APART}])"
_HOST = r"[A-Za-z0-9][\w.-]{0,252}+"
_HARMLESS = re.compile(
    "|".join(
        (
            rf"{_START}[a-z][a-z0-9+:]{{0,24}}://(?:{REDACTED}@)?+{_HOST}(?::\d{{1,5}}+)?+{_END}(?![^\s/]{{0,256}}@)",
            rf"{_START}{_HOST}:\d{{2,5}}+{_END}(?!@)",
            rf"{_START}\d{{1,3}}(?:\.\d{{1,3}}){{3}}{_END}",
            rf"{_START}[a-z0-9.-]{{1,253}}\.svc(?:\.cluster\.local)?{_END}",
            rf"""{_START}[A-Za-z_.-]{{0,64}}(?i:port)["']? ?[:=] ?["']?\d{{2,5}}+{_END}""",
            r"\$\(\w++\)|\$\{\w++\}",
            # A flag. With one dash, `-psecret` is a flag and its value.
            rf"""(?<![^\s"'])(?:--[a-z][a-z0-9.-]*+|-[A-Za-z]|-[A-Za-z][A-Za-z.-]*+(?==[^=\s])|-X\w\w\d++\w?){_END}""",
            r"""(?<![^\s="'])(?:/[a-z][a-z._-]*+)++/?(?![^\s"',;])""",
        )
    )
)
_KEY = re.compile(r"""(?m)^[ \t-]*+(?:export )?["']?[A-Za-z_][A-Za-z_.-]*+["']? ?(?::(?!\S)|=(?=[^=\n]))""")
_NUMBER = re.compile(r"\d{1,5}(?:\.\d{1,2})?(?:[KMG]i?B?|[kmgshd%]|ms)?")
_NAMES_A_HOST = re.compile(r"(?i)(?:host(?:name)?|addr(?:ess)?|server|endpoint)s?$")
_DOMAIN = re.compile(r"[a-z0-9-]++(?:\.[a-z0-9-]++)*+")
_SYNTAX = """true false yes no on off null debug info warn error localhost tcp udp dns jdbc host server port
    listen data source sh bash exec exit sleep until while do done if then else fi echo curl wget nc nslookup
    getent hosts pg_isready mysqladmin ping redis-cli -zv -vz -ec"""
"""The words around an address, in a script that waits for it or in a connection string."""
_RUN = re.compile(rf"{REDACTED}(?:[^\w\n<]*+{REDACTED})++")


class Settings:
    def __init__(self, public: Collection[str]) -> None:
        """`public` has the words that the collection shows elsewhere."""
        self._public = {*public, *_SYNTAX.split()}

    def kept(self, text: str, name: str = "") -> str:
        text = masked(text)
        if _NAMES_A_HOST.search(name) and _DOMAIN.fullmatch(text):
            return text
        is_harmless = bytearray(len(text))
        for pattern in (_HARMLESS, _KEY) if "\n" in text.strip() else (_HARMLESS,):
            for found in pattern.finditer(text):
                is_harmless[found.start() : found.end()] = b"\1" * len(found[0])
        follows_a_kept_word = True

        def judged(word: re.Match[str]) -> str:
            nonlocal follows_a_kept_word
            if is_harmless[word.start()] or word[0] == "-":
                follows_a_kept_word = True
            elif _NUMBER.fullmatch(word[0]):
                # The end of `Summer@2024` is no port.
                follows_a_kept_word |= text[word.start() - 1].isspace()
            else:
                follows_a_kept_word = self._is_public(word[0])
            return word[0] if follows_a_kept_word else REDACTED

        return _RUN.sub(REDACTED, WORD.sub(judged, text))

    def _is_public(self, word: str) -> bool:
        """Whether the word is safe to keep. A dotted name such as `db.shop` is, if each part is."""
        return word in self._public or self._public.issuperset(word.lower().split("."))
