import contextlib

import pytest

from drivers.records import Ping
from drivers.simulator.player import Player
from onboard.schema.config import StorageConfig, load_config
from onboard.schema.controls import Flush, NameSource
from onboard.vehicle.intake import Intake
from onboard.vehicle.recorder import Recorder
from tests.support import free_endpoint, messages_of, sidewatch

SONAR = '[sonar]\ndriver = "omniscan450"\nport = "tcp://127.0.0.1:9"\nrange_m = 30\n'


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "sonar.driver is missing; set it to"),
        (SONAR + "rang_m = 3", "sonar.rang_m is not a setting; did you mean sonar.range_m?"),
        (SONAR + "min_score = 0.3", "did you mean detect.min_score?"),
        (SONAR.replace("30", '"far"'), "sonar.range_m must be a number from 1 to 600"),
        (SONAR.replace("omniscan450", "klein"), 'sonar.driver must be one of "'),
        (SONAR.replace("tcp://", ""), "sonar.port must be written as tcp://HOST:PORT"),
        (SONAR + "samples = 4000", "sonar.samples must be from 200 to 1200"),
        (SONAR + "min_depth_m = 1", "needs the vehicle's depth"),
        (SONAR + '[[navigation.inputs]]\ndriver = "nmea"', "navigation.inputs.address is missing"),
        (SONAR + "[sonar", "end of document"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(text, advice, tmp_path):
    (tmp_path / "vehicle.toml").write_text(text)
    result = sidewatch("run", "--config", tmp_path / "vehicle.toml")
    assert result.status == 1
    assert "vehicle.toml" in result.err
    assert advice in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it(encoding, tmp_path):
    (tmp_path / "vehicle.toml").write_text("# tilted 20\N{DEGREE SIGN}\n" + SONAR, encoding, newline="\r\n")
    assert load_config(tmp_path / "vehicle.toml").sonar.range_m == 30


def test_utf_8_is_not_mistaken_for_another_encoding(tmp_path):
    name = "\u7ff0\u7a97\u7f34\u5fff" * 4
    (tmp_path / "vehicle.toml").write_text(f'[storage]\ndirectory = "{name}"', "utf-8")
    assert load_config(tmp_path / "vehicle.toml").storage.directory == name


def test_doctor_tells_a_link_that_opens_from_one_that_does_not(tmp_path):
    config = tmp_path / "vehicle.toml"
    with contextlib.closing(Player("omniscan450")) as player:
        sonar = player.config(30).partition("[[")[0]
        config.write_text(
            f'{sonar}[publish]\nendpoint = "{free_endpoint()}"\n'
            f'[storage]\ndirectory = "{tmp_path}"\nreserve_mb = 1'
        )
        assert sidewatch("doctor", "--config", config).status == 0
        player.sonar.listen()
        assert not player.sonar.is_pinging
    result = sidewatch("doctor", "--config", config)
    assert result.status == 1
    assert [line.split()[1] for line in result.out.splitlines() if line.startswith("FAIL")] == [
        "port",
        "starboard",
    ]


def test_overload_sheds_one_stretch_of_pings_and_coverage_says_so(records):
    pings = [ping for block in records[1::3] for ping in block]
    with contextlib.closing(Recorder(StorageConfig(record=False))) as recorder:
        intake = Intake(recorder, queue_bytes=300_000)
        intake.put(*pings[:400], source="sonar")
        taken = list(iter(intake.take, None))
        intake.put(*pings[400:500], source="sonar")
        taken += iter(intake.take, None)
    assert [entry for entry in taken if not isinstance(entry, Ping)][1:] == [
        Flush("port", True),
        NameSource("sonar", "port", 400),
    ]
    (hole,) = [message for message in messages_of(taken) if getattr(message, "state", "") == "overload"]
    assert hole.duration_s == pytest.approx(intake.dropped["port"] / 20, abs=0.06)
