import re
import runpy
import shlex
from pathlib import Path

import pytest

from onboard import Contact, ContactChip, Coverage
from onboard.cli import build_parser
from tests.support import free_endpoint

CHECKOUT = Path(__file__).parents[1]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


def test_the_configuration_reference_is_current():
    assert runpy.run_path(DOCS / "reference.py")["page"]() == (DOCS / "configuration.md").read_text()


@pytest.mark.parametrize("message", [Contact, ContactChip, Coverage])
def test_every_key_of_a_message_is_documented(message):
    assert set(message.__struct_fields__) <= set(re.findall(r"`(\w+)`", (DOCS / "messages.md").read_text()))


def test_every_command_shown_is_understood():
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"(?m)^(?:.* )?sidewatch ([a-z][^>#\n]*)", text)
    assert all(build_parser().parse_args(shlex.split(command)).command for command in commands)
    assert len(commands) > 15


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_api_examples_run(simulated_log, capsys):
    for block in blocks(DOCS / "api.md", "python"):
        exec(
            block.replace("survey.xtf", str(simulated_log)).replace("tcp://127.0.0.1:5556", free_endpoint()),
            {},
        )
    assert len(capsys.readouterr().out.splitlines()) == 4
