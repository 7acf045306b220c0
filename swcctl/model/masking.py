"""Finds credentials by their look, in text that others wrote: a message, a log line, a field.

The time is linear in the text. Each pattern starts at a fixed mark or at the start of a word, and either
consumes what it has scanned or scans a bounded length.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from swcctl.model.secrets import REDACTED

Span = tuple[int, int]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORDS = ("password", "passwd", "passphrase", "pwd", "apikey", "authorization", "cookie", "requirepass")
_TOKENS = ("token", "secret", "credential")
_SHORT_WORDS = {"pass", "pw", "auth", "creds", "sig", "signature", "dsn", "jwt", "psk", "pin", "key"}
_KINDS_OF_KEY = re.compile(
    "(api|access|account|app|auth|client|encryption|license|master|private|secret|session|shared|signing)key"
)
_ABOUT_A_CREDENTIAL = {
    *("name", "namespace", "ref", "selector", "kind", "file", "path", "dir", "url", "endpoint", "id", "type"),
    *("mode", "method", "policy", "state", "status", "phase", "health", "reason", "message", "error"),
    *("ttl", "time", "second", "length", "count", "version", "enabled", "provider"),
}
"""Suffixes of fields that describe a credential, such as its location or state, and do not hold it."""

_QUOTED = r"""(?P<quote>\\{0,7}+["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n]))*+)"""
_VALUE = re.compile(rf"\[?{_QUOTED}|(?P<bare>[^\s{{\[]\S*+)")
_QUERY_VALUE = re.compile(r"""(?P<bare>[^\s&"'\\]++)""")
_REST_OF_HEADER = re.compile(rf"""\[?{_QUOTED}|\[?(?P<bare>[^\r\n"'\]]++)""")
_NAME = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]++)"
    r"""(?P<joint>(?:\\{0,7}+["'])?[ \t]{0,8}+(?:=>|=(?!=)|:(?!//))[ \t]{0,64}+|[ \t]{1,8}+(?!-))?"""
)
_PROSE = re.compile(r"""[A-Za-z][a-z./-]*+[:;,.)]*+""")
_NO_SECRET = re.compile(r"(?:true|false|null|nil|none|yes|no)\b\W*+|<redacted>\W*+", re.IGNORECASE)
_URL = re.compile(r"""://(?P<host>[^\s/"'<]*+)(?P<path>/[^\s?#"'\\<>]*+)""")
_WEBHOOK = re.compile(r"(?:^hooks\.[^/]*+/\w++/|/(?:web)?hooks?\w{0,2}+/|/bot(?=\d++:))(.++)")
_IN_THE_CLUSTER = re.compile(r"\.svc(?::\d++)?$")
_SEGMENT = re.compile(r"[\w-]{16,}+")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z]).*|[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){4}\w{8}")
_BY_THEIR_LOOK = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?s)-----BEGIN [A-Z ]{0,32}PRIVATE KEY[A-Z ]{0,8}-----(.+?)(?=-----END |\Z)",
        # A password that was not percent-encoded may hold a slash, but a port and a path are no password.
        r"""://(?!git@)([^\s/:@"']{0,256}+:(?!\d++[/?"',])(?:[^\s/]{0,2048}|\S{0,256})"""
        r"""|[^\s/?#"':]{1,2048})@""",
        r"(?<![\w.:/-])[\w.-]++:(?!//|oracle:)(\S{1,256})@(?:(?:tcp|unix)\d?\(|/|(?!sha\d)[\w.-]{1,253}+(?::\d|/))",
        r"jdbc:oracle:\w{1,8}:\w{1,128}/([^\s@]{1,256})@",
        r"(?<![^\s=])\w{1,128}+/(?!/)([^\s@/]{1,256}+)@(?!sha\d)(?://)?[\w.-]{1,253}+:\d",
        r"\b(?:mysql|mariadb)[\w-]{0,8}+ (?:[^\n;&|]{0,256}? )?-p([^\s;&|]++)",
        r"\bredis-cli (?:[^\n;&|]{0,256}? )?-a ([^\s;&|]++)",
        r"(?<!\S)(?:-u|--user)[ =][^\s:]{1,128}+:(\S++)",
        r"\b(?:[Bb]earer|Basic) (?![A-Za-z][a-z-]*+(?![\w+/=~]|\.\w))([\w.~+/-]{4,}+=*+)",
        r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w.-]{8,}+)",
        r"(?<![\w-])((?:gh[opsur]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_live_|hv[sbr]\.|AIza)[\w-]{16,}+)",
        r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b",
        r"(?i)\b(?:password|identified by) '([^'\n]++)",
        r"(?i)<\w{0,32}(?:password|secret|token)>([^<]++)</",
    )
)
_VARIABLE = re.compile(r"""\b[Nn]ame\\*+"?: ?\\*+"?([\w.-]++)\\*+"?,?\s{0,64}+\\*+"?[Vv]alue\\*+"?: ?""")


@lru_cache(maxsize=256)  # The Pods of a workload say the same things.
def masked(text: str) -> str:
    """The text, with `<redacted>` for whatever looks like a credential."""
    return with_redacted(text, credentials_in(text))


def masked_tree(tree: Any, name: str = "") -> Any:
    """Like `masked`, for JSON, where a field's name may say that it holds a credential."""
    if isinstance(tree, dict):
        # An environment variable, or a header.
        of_value = tree["name"] if isinstance(tree.get("name"), str) else name
        return {each: masked_tree(item, of_value if each == "value" else each) for each, item in tree.items()}
    if isinstance(tree, list):
        flags = (each if isinstance(each, str) and _is_flag(each) else name for each in (name, *tree))
        return [masked_tree(item, flag) for flag, item in zip(flags, tree, strict=False)]
    if not isinstance(tree, str):
        return tree
    return REDACTED if tree and name != "key" and names_a_credential(name) else masked(tree)


def credentials_in(text: str) -> Iterator[Span]:
    """The spans of the credentials in the text. They may overlap, and come in no order."""
    for pattern in _BY_THEIR_LOOK:
        yield from (found.span(1) for found in pattern.finditer(text))
    yield from _in_paths(text)
    yield from _in_pairs(text)
    yield from _in_variables(text)


def with_redacted(text: str, spans: Iterable[Span]) -> str:
    """The text with each span redacted. Spans that touch become one."""
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += text[done:start], REDACTED
        done = max(done, end)
    return "".join([*pieces, text[done:]])


@lru_cache(maxsize=1024)
def names_a_credential(name: str) -> bool:
    """Whether the name is a credential's: `PGPASSWORD` and `api-key`, but not `secretName`
    or `topologyKey`.
    """
    words = _words(name)
    if not words or words[-1].removesuffix("s") in _ABOUT_A_CREDENTIAL or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    return (
        any(word.removesuffix("s").endswith(_PASSWORDS + _TOKENS) or word in _PASSWORDS for word in words)
        or (words[-1] in _SHORT_WORDS and (words[-1] != "key" or len(words) == 1))
        or _KINDS_OF_KEY.search("".join(words)) is not None
    )


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name.rpartition("/")[2])]


def _is_flag(word: str) -> bool:
    return word.startswith("-") and "=" not in word


def _in_paths(text: str) -> Iterator[Span]:
    for url in _URL.finditer(text):
        # The path of an admission webhook is no secret, and tells which one failed.
        if (hook := _WEBHOOK.search(url[0][3:])) and not _IN_THE_CLUSTER.search(url["host"]):
            yield url.start("host") + hook.start(1), url.end()
        for segment in _SEGMENT.finditer(text, *url.span("path")):
            if _RANDOM.fullmatch(segment[0]):
                yield segment.span()


def _in_pairs(text: str) -> Iterator[Span]:
    """Credentials in `name=value`, `"name": "value"`, `Name: value` and `--name value`."""
    at = 0
    while pair := _NAME.search(text, at):
        name, joint, at = pair["name"][-128:], pair["joint"], pair.end()
        in_query = joint == "=" and text[pair.start() - 1 : pair.start()] in ("?", "&")
        if not joint or (joint.isspace() and not name.startswith("-")):
            continue
        if not (names_a_credential(name) or (in_query and name == "code")):
            continue
        is_header = name.lower().endswith(("authorization", "cookie")) and ":" in joint
        pattern = _QUERY_VALUE if in_query else _REST_OF_HEADER if is_header else _VALUE
        if value := pattern.match(text, at):
            at = value.end()
            if in_query or not _is_ordinary_text(pair, value):
                yield from _span_of(value)


def _is_ordinary_text(pair: re.Match[str], value: re.Match[str]) -> bool:
    """Whether the pair is ordinary text, as in `cannot get secret: timed out` or a taint's
    `key=dedicated`.
    """
    name = pair["name"].lower()
    if name.strip("-") == "key":
        return len(value[0]) < 16 or "/" in value[0] or not any(map(str.isdigit, value[0]))
    in_a_sentence = pair["joint"] == ": " and pair.string[pair.start() - 1 : pair.start()] == " "
    is_plain_word = name.isalpha() and not name.endswith(_PASSWORDS)
    before = pair.string[max(0, pair.start() - 2) : pair.start()]
    return in_a_sentence and is_plain_word and not before.isspace() and bool(_PROSE.fullmatch(value[0]))


def _in_variables(text: str) -> Iterator[Span]:
    """Credentials in a quoted `env`, in JSON or Go's syntax, as in a server's refusal of a Pod template."""
    at = 0
    while variable := _VARIABLE.search(text, at):
        at = variable.end()
        if names_a_credential(variable[1][-128:]) and (value := _VALUE.match(text, at)):
            at = value.end()
            yield from _span_of(value)


def _span_of(value: re.Match[str]) -> Iterator[Span]:
    group = "quoted" if value["bare"] is None else "bare"
    if value[group] and not _NO_SECRET.fullmatch(value[group]):
        yield value.span(group)
