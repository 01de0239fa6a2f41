"""Text as searches compare it: without the differences that people cannot type or do not see.

Assets and copies store their names folded, so a change here needs a migration that refolds them.
"""

import re
import unicodedata
from functools import lru_cache

# Accents, and the vowel points that Hebrew and Arabic mostly leave out. Other scripts' marks stay,
# since in Indic, Thai and Japanese writing they make another vowel or letter.
OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
# Arabic's stretching stroke, and the selectors that choose between drawings of one character.
ORNAMENTS = re.compile("[\u0640\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Beside those that Unicode calls initial and final quotes. Some stand in for an apostrophe.
QUOTES = "\"'`\u00b4„\u201a\u2032″\u02b9\u02bb\u02bc\u05f3\u05f4「」『』"
# Beside spaces and dashes.
SEPARATORS = "_,\N{MINUS SIGN}"
# Letters that Unicode does not split into a base and a mark, and how they are typed without them.
PLAIN_LETTERS = {
    **{"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t"},
    **{"æ": "ae", "œ": "oe", "þ": "th", "\N{LATIN SMALL LETTER DOTLESS I}": "i"},
    "\N{CYRILLIC SMALL LETTER IO}": "\N{CYRILLIC SMALL LETTER IE}",
    "\N{ARABIC LETTER FARSI YEH}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER KEHEH}": "\N{ARABIC LETTER KAF}",
}


def folded(text: str) -> str:
    """`José O’Brien-Løw` becomes `jose obrien low`."""
    # Unicode would turn the acute accent that is typed for an apostrophe into a space.
    lowered = unicodedata.normalize("NFKC", text.replace("\u00b4", "'")).casefold()
    # Whole syllables are put together again, or a search would find a half of one.
    return " ".join(unicodedata.normalize("NFC", "".join(map(_plain, lowered))).split())


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Pd" or character in SEPARATORS:
        return " "
    if category in ("Pi", "Pf", "Cf") or character in QUOTES or ORNAMENTS.match(character):
        return ""
    # In Cyrillic a letter with a mark, such as й or ї, is a letter of its own.
    if not unicodedata.name(character, "").startswith("CYRILLIC"):
        character = OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", character))
    return PLAIN_LETTERS.get(character, character)
