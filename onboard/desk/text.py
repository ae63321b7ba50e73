"""Tables for the terminal, and text from logs made safe to show."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1)


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey and XML would reject."""
    return (
        text
        if text.isprintable()
        else "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text)
    )


def iso_time(unix_s: float | None) -> str | None:
    """In UTC, to the millisecond."""
    return None if unix_s is None else f"{(_EPOCH + timedelta(0, unix_s)).isoformat('T', 'milliseconds')}Z"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns that hold numbers are aligned right."""
    cells = [list(heading), *([printable(str(cell)) for cell in row] for row in rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    is_numeric = [all(cell[:1] in "-+0123456789" for cell in column[1:]) for column in columns]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, is_numeric, strict=True)
        ).rstrip()
        for row in cells
    )


def number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def position_of(contact: Mapping[str, Any]) -> str:
    """In degrees, or else in metres."""
    if contact["latitude"] is not None:
        return f"{contact['latitude']:.6f}, {contact['longitude']:.6f}"
    return (
        "-"
        if contact["easting_m"] is None
        else f"{contact['easting_m']:.1f} E, {contact['northing_m']:.1f} N"
    )


def contact_table(contacts: Sequence[Mapping[str, Any]]) -> str:
    heading = [
        "id",
        "score",
        "side",
        "ping",
        "range m",
        "length m",
        "width m",
        "height m",
        "position",
        "evidence",
        "source",
    ]
    rows = [
        [
            *(contact["id"], number(contact["score"], 2), contact["side"], contact["ping"]),
            *(number(contact[key], 1) for key in ("slant_range_m", "length_m", "width_m", "height_m")),
            *(position_of(contact), contact["evidence"], contact["source"]),
        ]
        for contact in contacts
    ]
    shown = len(heading) - (len({contact["source"] for contact in contacts}) < 2)
    return table(heading[:shown], (row[:shown] for row in rows))
