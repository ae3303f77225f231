"""Keys and names in any script. Python's parser refuses some of them, and respells others."""

import ast
import unicodedata

LETTER = r"[^\s\x00-/:-@\[-^`{-\x7f]"
"""In a pattern: `\\w`, or any character outside ASCII. `\\w` alone leaves out combining marks."""

# Joiners, and punctuation that Mongolian, Hebrew, Tibetan and Japanese write inside a word.
_INSIDE_A_WORD = "\u200c\u200d\u180e\u05f3\u05f4\u0f0b\u30fb\uff65"


def checked_word(text: str) -> str:
    """Raises SyntaxError at a character that is part of no word."""
    for each in text:
        is_letter = unicodedata.category(each)[0] in "LMN" or f"_{each}".isidentifier()
        if not is_letter and each not in _INSIDE_A_WORD:
            raise SyntaxError(f"{each} (U+{ord(each):04X}) has no meaning outside quotes")
    return text


class StandIns:
    """Names that Python's parser takes, for the words of one expression that it would refuse."""

    def __init__(self) -> None:
        self._words: dict[str, str] = {}

    def of(self, word: str) -> str:
        # Python reads a variable in its NFKC form, and journals that are audited depend on that.
        if word.isidentifier():
            return word
        stand_in = f"\u00f8_{len(self._words)}_\u00f8"
        self._words[stand_in] = checked_word(word)
        return stand_in

    def restore(self, tree: ast.expr) -> None:
        for node in ast.walk(tree) if self._words else ():
            if isinstance(node, ast.Attribute):
                node.attr = self._words.get(node.attr, node.attr)
            elif isinstance(node, ast.keyword) and node.arg:
                node.arg = self._words.get(node.arg, node.arg)
            elif isinstance(node, ast.Name):
                node.id = self._words.get(node.id, node.id)
