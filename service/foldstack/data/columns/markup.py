"""Taking the words out of HTML."""

import html
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_SIGN_OF_HTML = r"(?i)</[a-z][a-z0-9:]*>|<br ?/?>|<img |<!doctype"
# Whatever is left open runs to the end, so that the search takes linear time.
_HIDDEN = re.compile(r"(?is)<(style|script)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)")
_TAG = re.compile(r"<[/!?]?[A-Za-z][^<>]*>")


def has_markup(cells: "Cells") -> bool:
    return bool(cells.matching(_SIGN_OF_HTML).any())


def without_markup(text: str) -> str:
    return " ".join(html.unescape(_TAG.sub(" ", _HIDDEN.sub(" ", text))).split())
