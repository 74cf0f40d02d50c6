"""Orange's tables, in which a line of types and a line of roles follow the names."""

import re

from foldstack.data.metadata import ColumnMetadata

_TYPE = re.compile(r"(?i)[cdst]|continuous|discrete|string|text|time|numeric|basket")
_ROLES = re.compile(r"(?i)(?:(?:class|meta|ignore|weight|[cmiw]|\S+=\S*)(?: +|$))*")


def declarations(rows: list[list[str]]) -> tuple[int, dict[int, ColumnMetadata]] | None:
    """Return the position of the header's last row and what it declares, if it is Orange's."""
    if len(rows) < 3:
        return None
    types, roles = ([cell.strip() for cell in row] for row in rows[1:])
    # A discrete column may list its values in place of a type.
    are_types = all(not cell or _TYPE.fullmatch(cell) or " " in cell for cell in types)
    has_roles = all(map(_ROLES.fullmatch, roles))
    # Rows of data may consist of single letters, as these two lines may.
    is_spelt_out = any(cell.lower() in ("continuous", "discrete") for cell in types)
    has_a_class = has_roles and ("class" in " ".join(roles).lower() or roles.count("") > 1)
    if not (are_types and (has_a_class or is_spelt_out) and any(map(_TYPE.fullmatch, types))):
        return None
    metadata = {at: ColumnMetadata() for at in range(len(rows[0]))}
    for own, type_ in zip(metadata.values(), types, strict=False):
        if type_.lower() in ("d", "discrete") or " " in type_:
            own.declared_kind = "category"
    for own, role in zip(metadata.values(), roles if has_roles else [], strict=False):
        if role.lower() in ("i", "ignore"):
            own.why_no_feature = "the file's header marks it as ignored"
    return 1 + has_roles, metadata
