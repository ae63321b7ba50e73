"""One seeded campaign of mixed faults against a real service, and what must hold afterwards."""

import json
import resource
import shutil
import signal
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

import numpy as np
import zmq
from mcap.records import Channel, Message

from drivers.reading import Notes
from drivers.records import METRES_A_DEGREE, SIDES, Ping
from drivers.simulator.survey import survey_with_objects
from drivers.simulator.sweeps import Sweep, sweeps_of
from drivers.wire import encode_ping
from onboard import Contact
from onboard.compiled.jit import source_digest
from onboard.compiled.location import cache_root
from onboard.core.warm_up import warm_up
from onboard.schema.controls import NameSource
from onboard.vehicle import journal, recording, store
from tests.fuzzing import mutated
from tests.support import apart_m, replayed
from tests.vehicle.rig import Rig

LAP_M, SPEED = 100, 7
# Files may be overwritten within their first block, but cannot grow.
FULL_DISK, ROOMY_DISK = (4096, resource.RLIM_INFINITY), (resource.RLIM_INFINITY,) * 2
SHARES = {
    "kill": 0.15,
    "restart": 0.05,
    "full_disk": 0.12,
    "stall": 0.15,
    "clock_step": 0.15,
    "damaged_cache": 0.01,
    "damaged_store": 0.07,
    "bad_message": 0.3,
}
# The wall clock is off by the number in a file, which is read again on SIGUSR1.
WITH_A_SET_CLOCK = """
import pathlib, resource, signal, sys, time
true_time, (offset_file, file_bytes) = time.time, (pathlib.Path(sys.argv.pop(1)), int(sys.argv.pop(1)))
def set_clock(*_):
    offset_s = float(offset_file.read_text())
    time.time = lambda: true_time() + offset_s
signal.signal(signal.SIGUSR1, set_clock)
set_clock()
from onboard import cli
from onboard.core import warm_up
warm_up.warm_up()
resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, resource.RLIM_INFINITY))
sys.exit(cli.main())
"""


def endless_sweeps():
    """Northwards, with an object every 5 m."""
    lap = list(sweeps_of(survey_with_objects(20, length_m=LAP_M, samples=300).records()))
    for number in count():
        for sweep in lap:
            latitude = sweep.pose.latitude + number * LAP_M / METRES_A_DEGREE
            yield Sweep(replace(sweep.pose, latitude=latitude), sweep.pings)


class FaultyRig(Rig):
    """With a clock that can be set, and a disk that can be filled."""

    def __init__(self, folder, **options):
        super().__init__(folder, "zeromq", **options)
        self.process, self.is_disk_full = None, False
        self.set_clock(0)

    def start(self):
        file_bytes = (FULL_DISK if self.is_disk_full else ROOMY_DISK)[0]
        super().start([sys.executable, "-c", WITH_A_SET_CLOCK, self.folder / "clock", str(file_bytes)])

    def set_clock(self, offset_s):
        (self.folder / "clock.new").write_text(str(offset_s))
        (self.folder / "clock.new").replace(self.folder / "clock")
        if self.process:
            self.process.send_signal(signal.SIGUSR1)

    def fill_disk(self, is_full=True):
        self.is_disk_full = is_full
        if self.process.poll() is None:
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, FULL_DISK if is_full else ROOMY_DISK)

    def own_cache(self):
        """A copy of the warm one, which may be damaged. Returns its folder."""
        self.environment["SIDEWATCH_CACHE"] = str(self.folder / "cache")
        copy = self.folder / "cache" / "kernels" / cache_root().name
        warm_up()
        for folder in cache_root().iterdir():
            module, _, digest = folder.name.partition("-")
            if module in sys.modules and source_digest(module) == digest:
                shutil.copytree(folder, copy / folder.name)
        return copy

    @property
    def mission(self):
        (folder,) = (self.folder / "data").iterdir()
        return folder


class Campaign:
    def __init__(self, rig, seed):
        self.rig, self.random, self.cache = rig, np.random.default_rng(seed), rig.own_cache()
        self.bad_messages = []

    def sweeps(self):
        """A socket belongs to one thread, so bad messages are sent from here."""
        for sweep in endless_sweeps():
            while self.bad_messages:
                self.rig.player.sonar.send(*self.bad_messages.pop())
            yield sweep

    def kill(self, meanwhile=lambda: None):
        self.rig.kill()
        meanwhile()
        self.rig.start()

    def restart(self):
        self.rig.process.terminate()
        assert self.rig.process.wait(60) == 0
        self.rig.start()

    def full_disk(self):
        self.rig.fill_disk(not self.rig.is_disk_full and self.random.random() < 0.6)

    def stall(self):
        self.rig.process.send_signal(signal.SIGSTOP)
        self.rig.hear_for(self.random.choice((0.2, 0.5, 2.5), p=(0.6, 0.3, 0.1)))
        self.rig.process.send_signal(signal.SIGCONT)

    def clock_step(self):
        is_unset = self.random.random() < 0.2
        self.rig.set_clock(-1.7e9 if is_unset else self.random.uniform(-200, 200))

    def _damage(self, path):
        content, at = path.read_bytes(), int(self.random.integers(max(path.stat().st_size, 1)))
        path.write_bytes(
            (b"", content[:at], content[:at] + self.random.bytes(64) + content[at + 64 :])[
                self.random.integers(3)
            ]
        )

    def damaged_cache(self):
        # The smaller kernels, which are soon compiled again.
        paths = sorted(path for path in self.cache.glob("*/*/*.nb[ic]") if path.stat().st_size < 60_000)
        self.kill(lambda: self._damage(paths[self.random.integers(len(paths))]))

    def damaged_store(self):
        """One of the two copies, once the other is whole."""
        self.rig.fill_disk(False)
        for _ in range(2):
            self.rig.hear_status(lambda status: not status["disk"]["store_error"])
        name = (store.FILE_NAME, journal.FILE_NAME)[self.random.integers(2)]
        self.kill(lambda: self._damage(self.rig.mission / name))

    def bad_message(self):
        good = encode_ping(Ping("port", 0.0, np.ones(20, np.uint8), 30.0))
        kind = self.random.integers(8)
        if kind == 0:
            self.bad_messages.append((b"ping", bytes(int(self.random.choice((2, 20))) << 20)))
        elif kind < 6:
            self.bad_messages.append(
                ((b"ping", b"pose")[kind % 2], mutated(good, self.random)[: len(good) // 2])
            )
        elif self.rig.status:
            with zmq.Context.instance().socket(zmq.DEALER) as socket:
                socket.linger = 100
                socket.connect(self.rig.status["requests"])
                socket.send_multipart([b"", self.random.bytes(self.random.integers(1, 9000))])


def _coverage_in(path):
    topics = {}
    for record in recording.records_in(path, Notes()):
        if isinstance(record, Channel):
            topics[record.id] = record.topic
        elif isinstance(record, Message) and topics.get(record.channel_id) == "coverage":
            yield defaultdict(lambda: None, json.loads(record.data))


def _ping_numbers_in(path):
    numbers = dict.fromkeys(SIDES, 0)
    for entry in (*recording.read_header(path).state, *recording.read(path, Notes())):
        if isinstance(entry, NameSource) and entry.side:
            numbers[entry.side] = entry.first_index
        elif isinstance(entry, Ping):
            yield entry.side, numbers[entry.side]
            numbers[entry.side] += 1


def assert_every_ping_is_accounted_for(rig):
    """Returns how many were recorded. Coverage counts if it was heard or recorded."""
    tracks = defaultdict(list)
    for path in sorted(rig.mission.glob("[!.]*.mcap")):
        header = recording.read_header(path)
        tracks[header.number, header.track.split("-")[1]].append(path)
    told = defaultdict(list)
    for stretch in rig.of("coverage"):
        told[stretch["run"]].append(stretch)
    for (_, run), paths in tracks.items():
        told[run] += [stretch for path in paths for stretch in _coverage_in(path)]
    # A gap that a dead run left has no last ping. Each answers for one run.
    left = {
        (run, one["side"], one["first_ping"], one["duration_s"])
        for run, stretches in told.items()
        for one in stretches
        if one["state"] == "gap" and one["last_ping"] is None and one["first_ping"] is not None
    }
    gaps, total = Counter((side, first) for _, side, first, _ in left), 0
    for (_, run), paths in sorted(tracks.items()):
        recorded = {ping for path in paths for ping in _ping_numbers_in(path)}
        total += len(recorded)
        recorded -= {
            (one["side"], number)
            for one in told[run]
            if one["last_ping"] is not None
            for number in range(one["first_ping"], one["last_ping"] + 1)
        }
        for side in {side for side, _ in recorded}:
            first = min(number for own, number in recorded if own == side)
            reached = max((one["last_ping"] or 0 for one in told[run] if one["side"] == side), default=0)
            assert first >= reached, f"run {run} says nothing of {side} ping {first}"
            begun = [own for gap_side, own in +gaps if gap_side == side and own <= first]
            assert begun, f"no gap answers for {side} ping {first} of run {run}"
            gaps[side, max(begun)] -= 1
    return total


def assert_no_contact_is_lost_changed_or_renumbered(rig):
    """Returns the stored contacts."""
    stored, firsts, promised = rig.stored(), {}, {}
    for message in rig.of("detection"):
        contact = {key: message[key] for key in Contact.__struct_fields__}
        if contact["revision"] == 1:
            # A snapshot may repeat it in a later run.
            assert firsts.setdefault(contact["id"], contact) == contact, "an id was reused"
        if message["stored"]:
            assert promised.setdefault((contact["id"], contact["revision"]), contact) == contact
            kept = stored[contact["id"]]
            assert kept["revision"] > contact["revision"] or kept == contact
    return stored


def assert_replay_agrees(rig, stored):
    """Returns how many more it finds: those that the vehicle died before reaching."""
    replay = {contact["id"]: contact for contact in replayed(rig.mission)}
    for number, contact in stored.items():
        if contact["state"] == "active":
            assert replay[number]["side"] == contact["side"]
            assert apart_m(replay[number], contact) < 2, (contact, replay[number])
    extra = replay.keys() - stored.keys()
    for message in rig.of("detection"):
        assert message["id"] not in extra or apart_m(replay[message["id"]], message) < 2
    return len(extra)


def run_campaign(folder, faults, seed):
    """Every kind comes at least once. Returns what was done and what was checked."""
    with FaultyRig(folder) as rig:
        campaign = Campaign(rig, seed)
        drawn = campaign.random.choice(list(SHARES), faults - len(SHARES), p=list(SHARES.values()))
        kinds = campaign.random.permutation([*SHARES, *drawn]).tolist()
        rig.start()
        rig.play(campaign.sweeps(), SPEED)
        rig.hear_until(lambda: rig.contacts)
        for kind in kinds:
            getattr(campaign, kind)()
            rig.hear_for(campaign.random.exponential(0.35))
            assert rig.process.poll() is None, (kind, (folder / "stderr").read_text()[-3000:])
        rig.fill_disk(False)
        known = max(contact["id"] for contact in rig.of("detection"))
        rig.hear_until(lambda: rig.of("detection")[-1]["id"] > known)
        rig.hear_status(lambda status: not status["disk"]["store_error"])
        rig.stop()
    stored = assert_no_contact_is_lost_changed_or_renumbered(rig)
    return Counter(kinds) | Counter(
        pings=assert_every_ping_is_accounted_for(rig),
        contacts=len(stored),
        found_only_by_replay=assert_replay_agrees(rig, stored),
    )
