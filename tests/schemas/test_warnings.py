import re

from foldstack.data.columns import KINDS
from foldstack.data.columns.base import Quantity
from foldstack.schemas.warnings import CODES
from tests.support.tools import ROOT

WAYS_TO_NAME_A_CODE = r'(?:\bcode=|CellIssue\(\s*|\bfault = |_ABSENT = |_warning\(\s*)"([a-z_]+)"'


def test_the_table_has_exactly_the_codes_that_the_source_gives():
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    given = set(re.findall(WAYS_TO_NAME_A_CODE, source)) | {"ambiguous_number", "ambiguous_date"}
    given |= {f"not_a_{name}" for name, kind in KINDS.items() if issubclass(kind, Quantity)}
    assert given == CODES.keys() - {"no_lightgbm"}
