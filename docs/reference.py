"""Rewrites the list of keys in configuration.md from their declarations. Run it with `make docs`."""

import json
from pathlib import Path

from msgspec import inspect

from onboard.schema.config import allowed_values, declared_keys

PAGE = Path(__file__).with_name("configuration.md")
HEADING = "## Keys\n"


def page():
    lines = []
    for name, field in declared_keys():
        if "." not in name:
            lines += ["", f"### [{name}]", "", "| Key | Default | Values | Meaning |", "|---|---|---|---|"]
        else:
            is_unset = field.default in (None, (), inspect.NODEFAULT)
            default = "" if is_unset else f"`{json.dumps(field.default)}`"
            meaning = field.type.extra_json_schema["description"]
            lines.append(
                f"| `{name.partition('.')[2]}` | {default} | {allowed_values(field.type)} | {meaning} |"
            )
    return PAGE.read_text().partition(HEADING)[0] + HEADING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
