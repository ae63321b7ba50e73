import csv
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from onboard.desk.learning.frames import find_frames
from onboard.desk.learning.strips import Kind, sides_of
from tests.support import replayed

NAME, SONAR = "=<img src=x onerror=alert(1)>.xtf", b"</script><hr>"


@pytest.fixture(scope="module")
def report(simulated_log, tmp_path_factory):
    folder, content = tmp_path_factory.mktemp("report"), simulated_log.read_bytes()
    (folder / NAME).write_bytes(content[:18] + SONAR.ljust(16, b"\0") + content[34:])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        replayed(NAME, "--out", "my out")
    return folder / "my out" / "report.html"


@pytest.fixture
def page(browser, report):
    with browser.new_context(viewport={"width": 1400, "height": 800}, offline=True) as context:
        page, faults = context.new_page(), []
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(report.as_uri())
        yield page
        assert faults == []


def column(page, index):
    return [float(text) for text in page.locator(f".row > :nth-child({index})").all_inner_texts()]


def picture_of(page, selector):
    page.wait_for_timeout(300)
    return np.asarray(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("L"))


def exported(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def test_everything_is_shown_and_names_stay_text(page):
    expect(page.locator(".row")).to_have_count(4)
    expect(page.locator("#stages figure")).to_have_count(6)
    expect(page.locator("#facts")).to_contain_text(NAME)
    expect(page.locator("#notes")).to_contain_text(SONAR.decode())
    assert all(path.get_attribute("d") for path in page.locator("#chip path").all())
    assert picture_of(page, "#waterfall").mean() > 40
    assert picture_of(page, "#plan").std() > 10


def test_the_waterfall_zooms_scrolls_and_selects(page):
    whole = picture_of(page, "#waterfall")
    page.click("#zoom-in")
    zoomed = picture_of(page, "#waterfall")
    page.hover("#waterfall")
    page.mouse.wheel(0, 9000 if page.locator("#along").input_value() < "0.5" else -9000)
    assert (zoomed != whole).mean() > 0.5 < (picture_of(page, "#waterfall") != zoomed).mean()
    page.click("#zoom-fit")
    page.wait_for_timeout(300)
    number, x, y = page.evaluate(
        "waterfall.marks.filter(m => m[0] !== state.selected && m[2] > 0)"
        ".map(m => [m[0].fields.id, m[1], m[2]])[0]"
    )
    page.click("#waterfall", position={"x": x + 5, "y": y + 5})
    expect(page.locator("#title")).to_contain_text(f"Contact {number} ")


def test_sorting_and_the_score_slider(page):
    assert column(page, 3) == sorted(column(page, 3), reverse=True)
    page.click("#headings >> text=Id >> nth=0")
    assert column(page, 2) == [4, 3, 2, 1]
    page.locator("#score").fill("1")
    expect(page.locator("#count")).to_contain_text("0 of 4 shown")


def test_verdicts_outlive_a_reload_and_are_exported_for_people_and_for_training(page):
    page.wait_for_load_state("networkidle")
    for key in "aar":
        # A picture that is still loading would be cancelled, and count as a failed request.
        with page.expect_request_finished(lambda request: "stages-" in request.url):
            page.keyboard.press(key)
        page.wait_for_function("() => [...document.images].every(image => image.complete)")
    page.reload()
    assert page.locator(".row > :last-child").all_inner_texts() == ["accepted", "accepted", "rejected", ""]
    rows = list(csv.DictReader(exported(page, "#export-csv").read_text().splitlines()))
    assert sorted(row["verdict"] for row in rows) == ["", "accepted", "accepted", "rejected"]
    assert rows[0]["source"] == f"'{NAME}"
    frames = find_frames([exported(page, "#export-labels")])
    assert [sum(len(getattr(frame, kind)) for frame in frames) for kind in ("boxes", "rejected")] == [2, 1]
    taught = [patch.kind for frame in frames for side in sides_of(frame) for patch in side.patches]
    assert (taught.count(Kind.REAL_OBJECT), taught.count(Kind.REJECTED)) == (2, 1)
