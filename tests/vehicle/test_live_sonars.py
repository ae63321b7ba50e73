import time

import numpy as np
import pytest

from drivers.logs import read_log
from drivers.simulator.devices import SONARS
from drivers.simulator.sweeps import sweeps_of
from onboard import Contact
from tests.support import apart_m, assert_finds, replayed, wait_until
from tests.vehicle.rig import Rig


def roughen(player, seed=0):
    """Split every packet, and put noise between some."""
    random = np.random.default_rng(seed)

    def rough(send):
        def send_roughly(data):
            if random.random() < 0.05:
                send(data[:3] + random.bytes(random.integers(1, 200)))
            for part in np.split(np.frombuffer(data, np.uint8), np.sort(random.integers(len(data), size=2))):
                send(part.tobytes())

        return send_roughly

    for outlet in player.sonar.outlets.values():
        outlet.send = rough(outlet.send)


def with_a_dropped_link(sweeps, player, at):
    for number, sweep in enumerate(sweeps):
        if number == at:
            for outlet in player.sonar.outlets.values():
                getattr(outlet, "hang_up", lambda: None)()
        if number % 50 == 0 and player.driver == "zeromq":
            player.sonar.send(b"ping", b"not msgpack")
        # A serial line cannot hang up. It just goes quiet.
        if not at <= number < at + 10:
            yield sweep


@pytest.mark.parametrize("driver", SONARS)
def test_each_driver_finds_the_scotsman_over_a_bad_link(driver, real_data, tmp_path):
    path = real_data / "logs" / "scotsman-iver2.xtf"
    expected = max(replayed(path), key=lambda contact: contact["length_m"])
    with Rig(tmp_path, driver) as rig:
        rig.start()
        roughen(rig.player)
        # An Imagenex is polled at its own fixed rate.
        rig.play(
            with_a_dropped_link(sweeps_of(read_log(path)), rig.player, 40),
            2 if driver == "imagenex872" else 4,
        )
        rig.hear_until(rig.played.is_set)
        rig.stop()
    wreck = max(rig.contacts, key=lambda contact: contact["length_m"])
    assert wreck["side"] == "starboard"
    assert 15 < wreck["length_m"] < 35
    assert apart_m(wreck, expected) < 4
    assert len(rig.contacts) <= 15
    links = [link for name, link in rig.status["links"].items() if name != "nmea"]
    assert all(link["connections"] == (1 if driver in ("deepvision", "zeromq") else 2) for link in links)


@pytest.mark.parametrize("driver", ["omniscan450", "edgetech", "deepvision", "zeromq"])
def test_a_flight_is_found_stored_and_replayed_alike(driver, survey, records, tmp_path):
    with Rig(tmp_path, driver, tables="file_mb = 0.5") as rig:
        rig.start()
        rig.play(sweeps_of(records), 7)
        rig.hear_until(rig.played.is_set)
        rig.stop()
        wait_until(lambda: not rig.player.sonar.is_pinging)
    # At seven times the speed, a moment's delay in a time stamp moves a contact a long way.
    assert_finds(rig.contacts, survey.truth(), within_m=3)
    flown = [{key: contact[key] for key in Contact.__struct_fields__} for contact in rig.contacts]
    assert list(rig.stored().values()) == flown
    assert len(list((tmp_path / "data").glob("*/*.mcap"))) > 1
    assert replayed(tmp_path / "data") == flown
    assert {topic for topic, _ in rig.heard} == {"detection", "chip", "coverage", "status"}
    # The last tile is searched on the way out.
    assert max(stretch["last_ping"] or 0 for stretch in rig.of("coverage")) >= rig.status["pings"]["port"] - 4


def test_silence_flushes_the_tiles_and_then_reconnects(records, tmp_path):
    with Rig(tmp_path, "omniscan450") as rig:
        rig.start()
        rig.play(list(sweeps_of(records))[:60])
        rig.hear_until(lambda: len(rig.of("coverage")) == 2)
        rig.hear_status(lambda status: status["links"]["port"]["connections"] == 2)
        assert rig.status["navigation_age_s"] > 4


def test_a_sonar_that_is_absent_at_boot_is_started_when_it_appears(records, tmp_path):
    with Rig(tmp_path, "omniscan450") as rig:
        ports = [int(address.rpartition(":")[2]) for address in rig.player.sonar.addresses().values()]
        rig.player.sonar.close()
        rig.start()
        rig.hear_status(lambda status: status["links"]["port"]["state"] == "reconnecting")
        rig.player.sonar = SONARS["omniscan450"](lambda offset: ports[offset > 0])
        rig.play(sweeps_of(records), 1)
        rig.hear_status(lambda status: min(status["ping_rate_hz"].values()) > 0)


def test_listen_only_sends_the_sonar_nothing(records, tmp_path):
    with Rig(tmp_path, "omniscan450", "listen_only = true") as rig:
        rig.player.sonar.settings = dict.fromkeys(("port", "starboard"), (20.0, 300, 0.05))
        rig.start()
        rig.play(sweeps_of(records))
        rig.hear_status(lambda status: status["pings"]["port"] > 0)
        assert "error" in rig.subscriber.request("stop", 10)
        rig.stop()
        time.sleep(0.1)
        assert set(rig.player.sonar.settings.values()) == {(20.0, 300, 0.05)}


def test_start_and_stop_requests(records, tmp_path):
    with Rig(tmp_path, "omniscan450", "autostart = false") as rig:
        rig.start()
        rig.play(sweeps_of(records), 1)
        rig.hear_status(lambda status: status["links"]["port"]["state"] == "stopped")
        assert not rig.player.sonar.is_pinging
        for name, is_pinging in (("start", True), ("stop", False)):
            assert rig.subscriber.request(name, 10)["started"] is is_pinging
            wait_until(lambda wanted=is_pinging: rig.player.sonar.is_pinging is wanted)


def test_in_air_the_sonar_pings_slowly_until_the_seabed_returns(records, tmp_path):
    random = np.random.default_rng(0)
    with Rig(tmp_path, "omniscan450", "dry_after_s = 2") as rig:

        def periods_s():
            return {period_s for _, _, period_s in rig.player.sonar.settings.values()}

        def in_air_at_first():
            is_dry = True
            for sweep in sweeps_of(records):
                is_dry &= periods_s() != {1.0}
                for ping in sweep.pings if is_dry else ():
                    ping.samples = random.rayleigh(100, 600)
                yield sweep

        rig.start()
        rig.play(in_air_at_first(), 1)
        rig.hear_until(lambda: periods_s() == {1.0})
        rig.hear_until(lambda: periods_s() == {0.05})
