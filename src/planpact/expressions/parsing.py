"""From text to a tree that holds only what the language allows."""

import ast
import keyword
import math
import re
import sys
from functools import lru_cache, partial
from itertools import accumulate

from attrs import frozen

from planpact.documents.problems import quote
from planpact.documents.values import MAX_INTEGER
from planpact.expressions import mends
from planpact.expressions.errors import ExpressionError
from planpact.expressions.functions import DEFAULT, FUNCTIONS
from planpact.expressions.operations import OPERATIONS
from planpact.expressions.words import LETTER, StandIns, checked_word

MAX_LENGTH = 2000
MAX_NESTING = 32

_LITERALS = {"true": True, "false": False, "null": None}
_TAKE_SEVERAL = {name for name, each in FUNCTIONS.items() if each.takes_several}
_ALLOWED = {
    *(ast.Constant, ast.Name, ast.List, ast.Dict, ast.Load, ast.Store, ast.IfExp, ast.Call),
    *(
        ast.Attribute,
        ast.Subscript,
        ast.Slice,
    ),
    *(ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.BinOp, ast.Compare),
    *OPERATIONS,
}
_TOKEN = re.compile(
    rf"(?P<refused>#|\\|'''|\"\"\"|(?<!\w)[A-Za-z]{{1,2}}(?<!in)(?<!or)(?<!if)['\"])"
    rf"|(?P<string>{mends.STRING_LITERAL})"
    rf"|(?<={LETTER}|[\])])\.(?P<key>{LETTER}+)"
    r"|(?P<number>(?<!\w)\.?\d[\w.]*(?:(?<=[eE])[-+]\w+)?)"
    rf"|(?P<name>(?<!{LETTER})[A-Za-z0-9_]*+{LETTER}++)"
    r"|\s",
    re.S,
)
_NUMBER = re.compile(r"[0-9_]*\.?[0-9_]*(?:[eE][-+]?[0-9]+)?")
_PLAIN_PATH = re.compile(r" *[a-z]\w*(?:\.\w+){0,20} *", re.ASCII)
_ESCAPE = re.compile(r"\\(.)", re.S)


@frozen
class Expression:
    text: str
    tree: ast.expr


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def spelling(node: ast.expr) -> str:
    """A tree as text, for a message."""
    words = {"True": "true", "False": "false", "None": "null"}
    literal = rf"{mends.STRING_LITERAL}|\b(?:True|False|None)\b"
    return re.sub(literal, lambda found: words.get(found[0], found[0]), ast.unparse(node))


def plain_path(text: str) -> tuple[str, ...] | None:
    """The name and the keys of an expression such as `a.b.c`, which needs no parser."""
    if len(text) > MAX_LENGTH or not _PLAIN_PATH.fullmatch(text):
        return None
    path = tuple(map(sys.intern, text.strip().split(".")))
    return None if path[0] in _LITERALS or keyword.iskeyword(path[0]) else path


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(
            f"an expression may have at most {MAX_LENGTH} characters, and this one has {len(text)}",
            "Move long text or data out of it, into the payload or the inputs.",
        )
    text, stand_ins = text.strip(), StandIns()
    try:
        tree = ast.parse(_TOKEN.sub(partial(_as_python, stand_ins), text), mode="eval").body
    except (RecursionError, MemoryError):
        depth = _bracket_depth(text)
        raise _too_deep(depth if depth > MAX_NESTING else "hundreds") from None
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise _too_deep(_bracket_depth(text)) from None
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be parsed"
        reason = reason.partition(". Perhaps")[0].partition(". Maybe")[0]
        message = f"{quote(text)} is not an expression: {reason if text else 'it is empty'}"
        raise ExpressionError(message, mends.for_syntax(text)) from None
    if (depth := _depth(tree)) > MAX_NESTING:
        raise _too_deep(depth)
    stand_ins.restore(tree)
    _check(tree, tree, text)
    return Expression(text, _Normal().visit(tree))


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _bracket_depth(text: str) -> int:
    code = re.sub(mends.STRING_LITERAL, "", text, flags=re.S)
    return max(accumulate((each in "([{") - (each in ")]}") for each in code), default=0)


def _too_deep(depth: int | str) -> ExpressionError:
    return ExpressionError(
        f"an expression may nest at most {MAX_NESTING} levels deep, and this one nests {depth}",
        "Each operator, key and bracket is a level. For a long chain of +, use sum or join.",
    )


def _as_python(stand_ins: StandIns, token: re.Match[str]) -> str:
    """Also refuses whatever Python would warn of, as its warning filters belong to the host."""
    text = token[0]
    match token.lastgroup:
        case None:
            return " "
        case "string":
            for escape in _ESCAPE.finditer(text):
                if escape[1] not in "\\'\"bfnrtuUx":
                    raise SyntaxError(f"{escape[0]} is no escape; write \\\\ for a backslash")
            return text.replace("\n", "\\n").replace("\r", "\\r")
        case "key":
            # Python would refuse `.from` and `.2nd`, and respell some letters of other scripts.
            key = checked_word(token["key"])
            plain = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
            return text if plain else f'["{key}"]'
        case "name":
            return stand_ins.of(text)
        case "number" if _NUMBER.fullmatch(text):
            return text
    raise SyntaxError(f"{text} has no meaning here")


def _check(node: ast.AST, nearest: ast.expr, text: str) -> None:
    nearest = node if isinstance(node, ast.expr) else nearest
    for child in ast.iter_child_nodes(node):
        _check(child, nearest, text)
    if isinstance(node, ast.Call):
        _check_call(node)
    elif not _is_allowed(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            raise _too_large(node.value)
        listing = "Write a list in [ ]." if isinstance(node, ast.Tuple) else None
        message = f"{quote(spelling(nearest))} is not allowed in an expression"
        raise ExpressionError(message, mends.for_syntax(text) or listing)


def _too_large(number: float) -> ExpressionError:
    found, limit = f"an integer of {len(str(number))} digits", str(MAX_INTEGER)
    if isinstance(number, float):
        found, limit = "a number this large", f"{sys.float_info.max:.1e}"
    message = f"{found} is not allowed in an expression: the limit of 64 bits is {limit}"
    return ExpressionError(message, "Quote it to keep it as text.")


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(float(value)):
            return math.isfinite(value)
        case ast.Constant(int(value)):
            return value <= MAX_INTEGER
        case ast.Constant(value):
            return value is None or isinstance(value, str)
        case ast.Dict(keys):
            return None not in keys
        case ast.Slice(step=step):
            return step is None
        case ast.comprehension(target, is_async=is_async):
            return isinstance(target, ast.Name) and target.id not in _LITERALS and not is_async
    return type(node) in _ALLOWED


def _check_call(node: ast.Call) -> None:
    if isinstance(node.func, ast.Attribute):
        name, subject = node.func.attr, spelling(node.func.value)
        if name == "get":
            advice = f"Write {DEFAULT}({subject}.KEY, fallback)."
        elif name == "join":
            advice = f"Write join(items, {subject})."
        elif name in FUNCTIONS:
            advice = f"Write {name}({', '.join([subject, *map(spelling, node.args)])})."
        else:
            advice = mends.for_function(name)
        raise ExpressionError(f"a dot reads a key, so there is no method {quote(name)}", advice)
    name = spelling(node.func)
    if name not in FUNCTIONS and name != DEFAULT:
        raise ExpressionError(f"there is no function {quote(name)}", mends.for_function(name))
    most = 2 if name == DEFAULT else len(FUNCTIONS[name].parameters)
    least = 2 if name == DEFAULT else most - FUNCTIONS[name].optional
    given = len(node.args)
    if given < least or (given > most and name not in _TAKE_SEVERAL):
        counts = f"{least} or {most}" if least < most else most
        raise ExpressionError(f"{name} takes {counts} argument(s), not {given}")


class _Normal(ast.NodeTransformer):
    """Leaves one way to say each thing."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_LITERALS[node.id]) if node.id in _LITERALS else node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        self.generic_visit(node)
        return ast.ListComp(node.elt, node.generators)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if len(node.args) > 1 and ast.unparse(node.func) in _TAKE_SEVERAL:
            node.args = [ast.List(node.args)]
        return node
