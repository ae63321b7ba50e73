"""The contact report for a client: one file, with its pictures inside, laid out for printing."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from onboard.desk.text import iso_time, number, position_of, printable

FILE_NAME = "contact-report.html"
_MOST_UNREVIEWED = 100
_STYLE = """
body { font: 10.5pt/1.4 system-ui, sans-serif; color: #111; max-width: 180mm; margin: 12mm auto; }
h1 { font-size: 20pt; margin: 0; } h2 { font-size: 13pt; border-bottom: 1px solid #999; break-after: avoid; }
h3 { margin: 0 0 2mm; } figure { margin: 0; } figcaption, dt { color: #555; }
.charts { display: flex; gap: 4mm; break-inside: avoid; } .charts figure { flex: 1; }
.charts svg { width: 100%; max-height: 120mm; background: #f2f2f2; }
article { display: flex; gap: 5mm; padding: 3mm 0; border-bottom: 1px solid #ccc; break-inside: avoid; }
article img { width: 80mm; height: 58mm; object-fit: contain; background: #000; flex: none; }
.port { transform: scaleX(-1); }
dl { display: grid; grid-template-columns: auto 1fr; gap: 0 4mm; margin: 0; }
dd { margin: 0; overflow-wrap: anywhere; white-space: pre-line; }
@page { margin: 15mm; } @media print { body { margin: 0; } }
"""


def _inlined(path: Path) -> str:
    return f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _chart(folder: Path, layer: dict[str, Any], caption: str, contacts: Sequence[dict[str, Any]]) -> str:
    west, north, width_m, height_m = layer["box"]
    unit = max(width_m, height_m) / 60
    bar_m = max(
        size * 10**power for power in range(-1, 6) for size in (1, 2, 5) if size * 10**power <= 15 * unit
    )
    dots = "".join(
        f'<circle cx="{east:.1f}" cy="{-up:.1f}" r="{0.7 * unit:.2f}" fill="none" '
        f'stroke="#e0004d" stroke-width="{unit / 4:.2f}"/>'
        f'<text x="{east + unit:.1f}" y="{-up - unit:.1f}">{contact["fields"]["id"]}</text>'
        for contact in contacts
        for east, up in [contact["point"][1:]]
    )
    left, bottom = west - unit, height_m - north + 3 * unit
    return (
        f'<figure><svg viewBox="{left - unit} {-north - 3 * unit} '
        f'{max(width_m, 24 * unit) + 5 * unit} {height_m + 8 * unit}" '
        f'font-size="{2.2 * unit:.2f}" stroke="#fff" stroke-width="{unit / 2:.2f}" paint-order="stroke">'
        f'<image href="{_inlined(folder / layer["file"])}" '
        f'x="{west}" y="{-north}" width="{width_m}" height="{height_m}"/>'
        f'{dots}<path d="M{left} {bottom}h{bar_m}" stroke="#000"/>'
        f'<text x="{left + bar_m + unit}" y="{bottom + unit / 2}">{bar_m:g} m</text>'
        f"</svg><figcaption>{escape(caption)}</figcaption></figure>"
    )


def _article(folder: Path, fields: dict[str, Any]) -> str:
    height = "at least " * fields["is_height_lower_bound"] + number(fields["height_m"], 1)
    facts = {
        "Position": position_of(fields),
        "Uncertainty": f"{number(fields['uncertainty_m'], 1)} m (one standard deviation)",
        "Size": f"{fields['length_m']:.1f} x {fields['width_m']:.1f} m, {height} m high",
        "Time": fields["time_utc"],
        "Seen": f"{fields['ground_range_m']:.1f} m to {fields['side']}, at ping {fields['ping']}",
        "Log": Path(fields["source"]).name,
        "Found by": "the analyst"
        if fields["is_added"]
        else f"the detector, with score {fields['score']:.2f}",
        "Note": fields["note"],
    }
    rows = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in facts.items() if value)
    title = escape(" - ".join(filter(None, (f"Contact {fields['id']}", fields["object_class"]))))
    picture = f'<img class="{fields["side"]}" alt="" src="{_inlined(folder / fields["chip"])}">'
    return f"<article>{picture}<div><h3>{title}</h3><dl>{rows}</dl></div></article>"


def write_deliverable(folder: Path, page: dict[str, Any]) -> None:
    """From the report's own data. It lists the accepted contacts or, before any review, the strongest."""
    contacts = page["contacts"]
    verdicts = [one["fields"]["verdict"] for one in contacts]
    listed, heading = [one for one in contacts if one["fields"]["verdict"] == "accepted"], "Accepted contacts"
    if not any(verdicts):
        listed = sorted(contacts, key=lambda one: -one["fields"]["score"])[:_MOST_UNREVIEWED]
        heading = f"The {len(listed)} strongest contacts, not yet reviewed"
    logs = [Path(log["name"]).name for track in page["tracks"] for log in track["logs"]]
    failed = [log["error"] for track in page["tracks"] for log in track["logs"] if log["error"]]
    summary = [
        f"{len(logs)} log{'s' * (len(logs) > 1)}: {', '.join(logs[:5])}{' and others' * (len(logs) > 5)}",
        *([f"from {iso_time(page['span_s'][0])} to {iso_time(page['span_s'][1])}"] if page["span_s"] else []),
        f"{len(contacts)} contacts: {verdicts.count('accepted')} accepted, "
        f"{verdicts.count('rejected')} rejected and {verdicts.count(None)} not reviewed",
        *page["searched"],
        *(f"not read: {error}" for error in failed),
        f"the probability is that of reporting an object {page['reference']}",
    ]
    charts = ""
    for index, site in enumerate(page["sites"]):
        own = [one for one in listed if one["point"] and one["point"][0] == index]
        grid = f"EPSG:{site['epsg']}" if site["epsg"] else "local metres"
        captions = {
            "mosaic": f"Mosaic ({grid}, grid north up)",
            "probability": f"Probability of detection: red is 0, yellow 0.5 and blue-green 1 ({grid})",
        }
        figures = "".join(
            _chart(folder, site[name], caption, own) for name, caption in captions.items() if site[name]
        )
        charts += f'<div class="charts">{figures}</div>'
    items = "".join(f"<li>{escape(printable(line[:1].upper() + line[1:]))}.</li>" for line in summary)
    (folder / FILE_NAME).write_text(
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Contact report</title>'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
        f"<style>{_STYLE}</style><h1>Side-scan contact report</h1>"
        f"<h2>Summary and coverage</h2><ul>{items}</ul>"
        f"<h2>Chart</h2>{charts or '<p>These logs hold no positions.</p>'}<h2>{heading}</h2>"
        + ("".join(_article(folder, one["fields"]) for one in listed) or "<p>None.</p>")
        + "</html>\n",
        encoding="utf-8",
    )
