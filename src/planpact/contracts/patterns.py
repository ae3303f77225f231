"""A schema's regular expressions, for engines that read them less freely than JavaScript does."""

import re
import warnings
from functools import lru_cache

from planpact.documents.schemas import InvalidSchema, Schema

_ESCAPE = r"\\[pPu]\{[^}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\{{\d*(?:,\d*)?\}}|\(\?<(?=\w)|.", re.S)
_IN_A_SET = re.compile(rf"{_ESCAPE}|.", re.S)
_SHORTHAND = re.compile(r"\\[dDsSwW]|\\[pP]\{.*")
# Some of the characters that each Unicode property has.
_SAMPLES = {
    **dict.fromkeys(("L", "Letter", "Alpha", "Alphabetic", "Latin"), "a-zA-Z"),
    **dict.fromkeys(("Ll", "Lowercase_Letter", "Lower", "Lowercase"), "a-z"),
    **dict.fromkeys(("Lu", "Uppercase_Letter", "Upper", "Uppercase"), "A-Z"),
    **dict.fromkeys(("N", "Nd", "Number", "Decimal_Number", "Digit", "digit"), "0-9"),
    **dict.fromkeys(("Alnum", "ASCII", "Graph", "Print"), "a-zA-Z0-9"),
    **dict.fromkeys(("C", "Cc", "Cntrl", "Control"), r"\x00-\x1f\x7f-\x9f"),
    **dict.fromkeys(("M", "Mn", "Mark"), r"\u0300-\u036f"),
    **dict.fromkeys(("P", "Po", "Punct", "Punctuation"), "!,.:;?"),
    **dict.fromkeys(("S", "Sm", "Symbol"), "+<=>"),
    **dict.fromkeys(("Z", "Zs", "Space", "Separator", "White_Space"), " "),
}


@lru_cache(maxsize=4096)
def compilable(pattern: str) -> str | None:
    """The pattern as the validator can read it: itself, where it can. None if there is no way."""
    respelt = "".join(map(_escaped, _TOKEN.findall(pattern)))
    for each in dict.fromkeys((pattern, respelt)):
        try:
            Schema({"pattern": each})
        except InvalidSchema:
            continue
        return each
    return None


def _escaped(token: str) -> str:
    """JavaScript takes a lone brace for itself, and so a hyphen that cannot make a range."""
    if token in ("{", "}", "{}", "{,}"):
        return re.escape(token)
    if not token.startswith("["):
        return r"\z" if token == r"\Z" else token
    parts = _IN_A_SET.findall(token)
    for index, part in enumerate(parts[1:-1], 1):
        if part == "-" and any(_SHORTHAND.match(parts[index + side]) for side in (-1, 1)):
            parts[index] = r"\-"
    return "".join(parts)


def for_python(pattern: str) -> str | None:
    """One that `re` reads, and that matches some of the same text. None if none is known."""
    respelt = "".join(map(_in_python, _TOKEN.findall(pattern)))
    for each in dict.fromkeys((pattern, respelt)):
        with warnings.catch_warnings(action="error"):
            try:
                re.compile(each)
            except (re.error, FutureWarning, DeprecationWarning, OverflowError):
                continue
        return each
    return None


def _in_python(token: str, in_set: bool = False) -> str:
    if token.startswith("[") and len(token) > 1:
        inside = "".join(_in_python(each, True) for each in _IN_A_SET.findall(token[1:-1]))
        return {"": "(?!)", "^": r"[\s\S]"}.get(inside, f"[{inside}]")
    if found := re.fullmatch(r"\\([pP])\{(?:\w+=)?(\w+)\}", token):
        members, is_negated = _SAMPLES.get(found[2]), found[1] == "P"
        if members is None or (in_set and is_negated):
            return token
        return members if in_set else f"[{'^' * is_negated}{members}]"
    if found := re.fullmatch(r"\\u\{([0-9a-fA-F]{1,6})\}", token):
        return rf"\U{found[1].zfill(8)}"
    if found := re.fullmatch(r"\\k<(\w+)>", token):
        return f"(?P={found[1]})"
    if re.fullmatch(r"\\c[A-Za-z]", token):
        return rf"\x{ord(token[2]) % 32:02x}"
    if in_set:
        return "\\" + token if token in "[&|~" else token
    return {"(?<": "(?P<", r"\z": r"\Z"}.get(token, token)
