"""What to write instead, for the habits that people bring from other languages."""

import re

from planpact.documents.problems import did_you_mean
from planpact.expressions.functions import DEFAULT, FUNCTIONS
from planpact.expressions.words import LETTER

STRING_LITERAL = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""

_HYPHENATED = re.compile(
    rf"(?<!{LETTER})(?<!{LETTER}\.)(?!\d)({LETTER}++(?:\.{LETTER}++)*)\.({LETTER}++(?:-{LETTER}++)+)"
)
_HABITS = {
    r"\$\{\{": "An expression cannot hold a template: write one ${{ }} around all of it, or none.",
    r"[{,]\s*\*\*": "Write merge(a, b) to join objects.",
    r"^\s*\$?\{\{?[^:]*\}\s*$": "Write a template as ${{ ... }}.",
    r"\bfor\s+\(?\w+\s*,": "A loop has one variable, as in {k: o[k] for k in keys(o)}.",
    r"&&": 'Write "and" for &&.',
    r"\|\||\?\?": 'Write "or" for ||; for a value that may be missing, write default(x, fallback).',
    r"[=!]==": "Write == or !=, which coerce nothing.",
    r"!(?!=)": 'Write "not" for !.',
    r"\?\.": "Write default(a.b, null) for a?.b.",
    r"^[^?]*+\?.*:": "Write a if condition else b.",
    r"\bis\b": "Write == or != in place of is.",
    r"=>|\blambda\b": "Write a comprehension: [x.id for x in items if x.ok].",
    r"(?<![=!<>:])=(?!=)": "Write == to compare. Arguments have no names.",
    r"\|": "There are no filters: write len(x) for x | length.",
    r"\b(AND|OR|NOT)\b": "Write and, or and not in lower case.",
    r"\$\w": "Write names with no $.",
    r"[\u2018\u2019\u201c\u201d]": "Write straight quotes, not curly ones.",
    r"^(?!.*\bfor\b)(?>.*\bif\b)(?!.*\belse\b)": "An if outside a comprehension needs its else.",
    rf"\.\w*+(?!\w){LETTER}": 'Write a key that holds a symbol in brackets: a["key"].',
}
_ALIASES = {
    **dict.fromkeys(("length", "size", "count"), "len"),
    **dict.fromkeys(("json", "loads", "fromJSON", "from_json"), "parse_json"),
    "trim": "strip",
    "coalesce": DEFAULT,
}


def for_syntax(text: str) -> str | None:
    code = re.sub(STRING_LITERAL, "''", text, flags=re.S)
    habits = (advice for habit, advice in _HABITS.items() if re.search(habit, code, re.S))
    return for_hyphen(code) or next(habits, None)


def for_hyphen(text: str) -> str | None:
    if found := _HYPHENATED.search(text):
        return f'A - subtracts: write {found[1]}["{found[2]}"].'
    return None


def for_function(name: str) -> str:
    if name == "now":
        return "Write now with no brackets."
    known = sorted([*FUNCTIONS, DEFAULT])
    near = did_you_mean(_ALIASES.get(name, name), known)
    return near or f"The functions are {', '.join(known)}."
