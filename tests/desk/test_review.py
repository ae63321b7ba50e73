"""Reviewing in a real browser, by keyboard, mouse and touch, and what becomes of the review afterwards."""

import contextlib
import csv
import json
import math
import shutil

import pytest
from playwright.sync_api import expect

from drivers.simulator.survey import survey_with_objects
from onboard import InputError
from onboard.desk.learning.frames import find_frames
from tests.desk.test_report import exported
from tests.support import apart_m, replayed, sidewatch, write_xtf

DESK, TABLETS = (
    {"width": 1400, "height": 800},
    [{"width": 768, "height": 1024}, {"width": 1024, "height": 768}],
)


@contextlib.contextmanager
def opened(browser, folder, viewport=DESK, **options):
    """As on another machine: its storage is empty."""
    with browser.new_context(viewport=viewport, offline=True, **options) as context:
        page, faults = context.new_page(), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto((folder / "report.html").as_uri())
        yield page
        assert faults == []


@pytest.fixture(scope="module")
def other_log(tmp_path_factory):
    survey = survey_with_objects(3, seed=5, length_m=60, start_east_m=300, start_time_s=1.79e9, samples=400)
    return write_xtf(tmp_path_factory.mktemp("other") / "other.xtf", survey.records())


@pytest.fixture(scope="module")
def result(simulated_log, other_log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    (bad := other_log.with_name("broken.xtf")).write_text("a letter")
    sidewatch("replay", simulated_log, other_log, bad, "--out", folder, "--mosaic", "--jobs", 1)
    return folder


@pytest.fixture
def page(browser, result):
    with opened(browser, result) as page:
        yield page


def verdicts(page):
    """By side and rough ping, which no setting changes."""
    script = (
        "review.contacts.filter(c => review.of(c)).map(c => [c.fields.side, c.fields.ping, review.of(c)])"
    )
    return {(side, round(ping / 30)): verdict for side, ping, verdict in page.evaluate(script)}


def settled(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def on_screen(page, across_m, along_m):
    settled(page)
    x, y = page.evaluate(f"[waterfall.screenX({across_m}), waterfall.screenY({along_m})]")
    corner = page.locator("#waterfall").bounding_box()
    return corner["x"] + x, corner["y"] + y


def drag(page, tool, start, end):
    page.click(f"#tool-{tool}")
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def choose(page, number):
    page.locator(".row").filter(has=page.locator(f":scope > :nth-child(2):text-is('{number}')")).click()


def saved(page, path):
    return shutil.copy(exported(page, "#export-labels"), path)


def test_verdicts_follow_their_objects_through_replays_and_to_another_machine(
    browser, simulated_log, tmp_path, monkeypatch
):
    replayed(simulated_log, "--out", out := tmp_path / "out")
    with opened(browser, out) as page:
        for key in "ara":
            page.keyboard.press(key)
        given, review = verdicts(page), saved(page, tmp_path / "review.json")
        monkeypatch.chdir(tmp_path)
        shutil.copy(simulated_log, "renamed.xtf")
        (tmp_path / "plain.toml").write_text("[detect]\nverifier = false\n[swath]\nhop_m = 5")
        for options in (("--min-score", 0), ("--config", "plain.toml")):
            contacts = replayed("renamed.xtf", "--out", out, "--overwrite", *options)
            page.reload()
            assert verdicts(page) == given
            carried = replayed("renamed.xtf", "--review", review, *options)
            assert len(carried) == len(contacts)
            assert {
                (one["side"], round(one["ping"] / 30)): one["verdict"] for one in carried if one["verdict"]
            } == given
        # Nothing scores 1. What was accepted stays, and the rejection waits in the file.
        replayed("renamed.xtf", "--out", out, "--overwrite", "--min-score", 1)
        page.reload()
        assert list(verdicts(page).values()) == ["accepted"] * 2
        review = saved(page, tmp_path / "again.json")
    assert [one["verdict"] for one in replayed("renamed.xtf", "--min-score", 1, "--review", review)] == [
        "accepted"
    ] * 2
    replayed("renamed.xtf", "--out", out, "--overwrite")
    with opened(browser, out) as page:
        assert verdicts(page) == {}
        page.set_input_files("#review-file", review)
        expect(page.locator("#message")).to_contain_text("Opened 3 marks")
        assert verdicts(page) == given
        page.keyboard.press("r")
        changed = verdicts(page)
        page.set_input_files("#review-file", tmp_path / "review.json")
        expect(page.locator("#message")).to_contain_text("review.json")
        assert verdicts(page) == changed != given


def test_undo_takes_back_the_verdict_just_given(page):
    for key in "ar":
        page.keyboard.press(key)
    page.keyboard.press("u")
    assert page.locator(".row > :last-child").all_inner_texts()[:3] == ["accepted", "", ""]
    expect(page.locator(".row").nth(1)).to_have_attribute("aria-selected", "true")


def test_only_a_contact_on_screen_is_judged_and_only_once(page):
    track = page.evaluate("waterfall.track")
    other = page.evaluate(f"SURVEY.tracks.findIndex((one, at) => one.strips.length && at !== {track})")
    page.select_option("#track", str(other))
    page.keyboard.press("r")
    assert page.evaluate("review.contacts.filter(c => review.of(c)).map(c => c.sketch.track)") == [other]
    page.dblclick("#accept")
    assert len(verdicts(page)) == 2
    for _ in range(4):
        page.keyboard.down("r")
    page.keyboard.up("r")
    assert len(verdicts(page)) == 3
    page.select_option("#track", label="other0/broken.xtf (not read)")
    page.keyboard.press("r")
    assert len(verdicts(page)) == 3
    expect(page.locator("#notes")).to_contain_text("not a sonar log")


def test_a_review_never_lands_on_another_logs_pictures(browser, simulated_log, other_log, tmp_path):
    replayed(simulated_log, "--out", out := tmp_path / "out")
    with opened(browser, out) as page:
        page.keyboard.press("a")
        review = saved(page, tmp_path / "review.json")
        replayed(other_log, "--out", out, "--overwrite")
        page.reload()
        assert verdicts(page) == {}
    with pytest.raises(InputError, match="cannot find"):
        find_frames([review])
    result = sidewatch("replay", other_log, "--review", review, "--json")
    assert "1 marks are of logs that are not in this replay" in result.err
    assert not any(contact["verdict"] for contact in result.contacts)


@pytest.mark.parametrize("viewport", TABLETS, ids=["upright", "on its side"])
def test_a_tablet(viewport, browser, result):
    with opened(browser, result, viewport, has_touch=True, is_mobile=True) as page:
        for part in ("#waterfall", "#chip", "#accept", "#reject", "#undo"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.9)
        page.tap("#accept")
        assert len(verdicts(page)) == 1
        page.tap("#undo")
        assert verdicts(page) == {}
        touch, box = page.context.new_cdp_session(page), page.locator("#waterfall").bounding_box()

        def gesture(*steps):
            for kind, points in zip(
                ("touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"), (*steps, []), strict=True
            ):
                points = [
                    {"x": box["x"] + x, "y": box["y"] + y, "id": number}
                    for number, (x, y) in enumerate(points)
                ]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            settled(page)
            return page.evaluate("[waterfall.scale, waterfall.x, waterfall.pointers.size]")

        scale = page.evaluate("waterfall.scale")
        zoomed, x, _ = gesture([(150, 100), (230, 100)], [(130, 100), (250, 100)], [(70, 100), (310, 100)])
        assert zoomed == pytest.approx(3 * scale, rel=0.05)
        assert gesture([(200, 100)], [(170, 100)], [(140, 100)]) == pytest.approx(
            [zoomed, x + 60 / zoomed, 0], abs=0.1
        )


def test_zooming_closes_in_on_the_selected_contact(page):
    for _ in range(4):
        page.keyboard.press("+")
    settled(page)
    assert page.evaluate("waterfall.isShowing(state.selected) && waterfall.width / waterfall.scale < 15")


def test_the_plan_follows_the_selection_resets_and_picks_the_nearest_dot(page):
    settled(page)
    whole = page.evaluate("plan.scale")
    page.hover("#plan")
    page.mouse.wheel(0, -1200)
    page.wait_for_function(f"plan.scale > {10 * whole}")
    for _ in range(6):
        page.keyboard.press("j")
        settled(page)
        assert page.evaluate("plan.marks.some(mark => mark[0] === state.selected)")
    page.click("#plan-fit")
    settled(page)
    assert page.evaluate("plan.scale") == pytest.approx(whole)
    for number, x, y in page.evaluate(
        "plan.marks.map(([c, x, y, size]) => [c.fields.id, x + size / 2, y + size / 2])"
    ):
        page.click("#plan", position={"x": x + 1, "y": y})
        expect(page.locator("#title")).to_contain_text(f"Contact {number} ")


def test_ten_thousand_contacts_keep_their_place_through_a_sort_the_slider_and_a_reload(
    browser, result, tmp_path
):
    folder = shutil.copytree(result, tmp_path / "many")
    with (folder / "report" / "data.js").open("a") as data:
        data.write("""SURVEY.contacts = Array.from({ length: 10000 }, (_, at) => {
            const one = structuredClone(SURVEY.contacts[at % 7]);
            Object.assign(one.fields, { id: at + 1, score: 0.5 + ((at * 7919) % 10000) / 20001 });
            one.looks[0][2] += 100 * at;
            return one;
        });""")
    with opened(browser, folder) as page:
        page.evaluate("select(state.shown[1500])")
        page.keyboard.press("a")
        page.keyboard.press("k")
        expect(page.locator("#facts")).to_contain_text("accepted")
        title, selected = page.locator("#title").text_content(), page.locator(".row[aria-selected=true]")
        for act in (
            lambda: page.click("#headings >> text=Id >> nth=0"),
            lambda: page.locator("#score").fill("0.8"),
            page.reload,
        ):
            act()
            expect(selected).to_be_in_viewport()
            expect(page.locator("#title")).to_have_text(title)
        expect(page.locator("#score")).to_have_value("0.8")
        expect(page.locator(".sorted")).to_contain_text("Id")
        assert page.locator(".row").count() < 30
        page.keyboard.press("k")
        page.keyboard.press("n")
        expect(page.locator("#facts")).to_contain_text("undecided")
        assert page.evaluate("review.of(state.shown[state.shown.indexOf(state.selected) - 1])") == "accepted"


def test_what_would_be_blank_is_explained(page, tmp_path):
    expect(page.locator("#message")).to_contain_text("1 log could not be read")
    for button in ("#export-labels", "#export-csv"):
        page.click(button)
        expect(page.locator("#message")).to_contain_text("nothing to save yet")
    for score in ("0.7", "0.5"):
        page.locator("#score").fill(score)
    expect(page.locator("#message")).to_contain_text("lower --min-score")
    (tmp_path / "bad.json").write_text('{"version": 2, "marks": [{"log": 1}]}')
    page.set_input_files("#review-file", tmp_path / "bad.json")
    expect(page.locator("#message")).to_contain_text("bad.json is not a review")
    assert (
        "bad.json: not a report's review"
        in sidewatch("replay", "any.xtf", "--review", tmp_path / "bad.json").err
    )
    page.keyboard.press("o")
    expect(page.locator("#chip path")).to_have_count(0)


def test_what_the_analyst_adds_and_measures_reaches_every_export(browser, survey, simulated_log, tmp_path):
    item, note = survey.truth()[0], '=2+2 <b>"net"</b>, rare\nand torn'
    replayed(simulated_log, "--out", out := tmp_path / "out")
    with opened(browser, out) as page:
        choose(page, 1)
        along_m, slant_m = 1.5 * (item["time"] - survey.start_time_s), math.hypot(item["ground_range_m"], 4)
        drag(page, "box", (0.6 - slant_m, along_m - 0.9), (-4 - slant_m, along_m + 0.9))
        drag(page, "length", (-slant_m, along_m - 1.5), (-slant_m, along_m + 1.5))
        drag(page, "shadow", (-18, along_m), (-20, along_m))
        page.click("#accept")
        page.evaluate("waterfall.pan(0, -9999)")
        drag(page, "add", (19, 20), (23, 22))
        page.fill("#object-class", "trap")
        page.locator("#note").press_sequentially(note)
        page.check("#complete")
        page.reload()
        expect(page.locator("#note")).to_have_value(note)
        review = saved(page, tmp_path / "review.json")
    assert "all 2 " in " ".join(sidewatch("evaluate", review, "--jobs", 1).out.split())
    corrected, *_, added = replayed(simulated_log, "--review", review, "--out", out, "--overwrite")
    assert apart_m(corrected, item) < 0.7
    measured = [corrected[key] for key in ("length_m", "shadow_length_m", "height_m")]
    assert measured == pytest.approx([3, 2.05, 0.4], abs=0.15)
    latitude, longitude = survey.degrees(*survey.place(21, math.sqrt(20**2 - 4**2)))
    assert apart_m(added, {"latitude": latitude, "longitude": longitude}) < 0.4
    assert (added["id"], added["verdict"], added["object_class"], added["note"], added["is_added"]) == (
        5,
        "accepted",
        "trap",
        note,
        True,
    )
    with (out / "contacts.csv").open(newline="") as file:
        assert list(csv.DictReader(file))[-1]["note"] == f"'{note}"
    assert json.loads((out / "contacts.geojson").read_text())["features"][-1]["properties"]["note"] == note
    assert all(
        "trap" in (text := (out / f"contacts.{kind}").read_text()) and "accepted" in text
        for kind in ("kml", "gpx")
    )
    with opened(browser, out) as page:
        expect(page.locator(".row")).to_have_count(5)
        assert len(verdicts(page)) == 2
        page.click("text=Contact report")
        expect(page.locator("article")).to_have_count(2)
        expect(page.locator("article").last).to_contain_text('<b>"net"</b>')
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 40)") == [True] * 2
        assert page.pdf().startswith(b"%PDF")


def test_training_takes_rejections_alone_and_says_whether_it_helped(page, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    for _ in range(7):
        page.keyboard.press("r")
    result = sidewatch(
        "train",
        saved(page, tmp_path / "review.json"),
        "--out",
        tmp_path / "own.npz",
        "--steps",
        20,
        "--jobs",
        1,
    )
    assert result.status == 0, result.err
    held_out, before, _ = result.out.split("still reported, of")[1].split()[:3]
    assert 0 < int(held_out) == int(before) < 7
