"""A real service process, fed by a simulated sonar on loopback or a pseudo-terminal."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time

import msgspec

from drivers.simulator.player import Player
from onboard import Subscriber
from onboard.vehicle import store
from tests.support import COMMAND, free_endpoint


class Rig(contextlib.ExitStack):
    def __init__(self, folder, driver, sonar="", tables=""):
        super().__init__()
        self.folder, self.endpoint, self.heard = folder, free_endpoint(), []
        self.player = self.enter_context(contextlib.closing(Player(driver)))
        self.config = folder / "vehicle.toml"
        self.config.write_text(
            self.player.config(30).replace("[sonar]", f"[sonar]\n{sonar}")
            + f'[publish]\nendpoint = "{self.endpoint}"\n'
            + f'[storage]\ndirectory = "{folder / "data"}"\n'
            + ("" if "reserve_mb" in tables else "reserve_mb = 1\n")
            + tables
        )
        self.systemd = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.systemd.bind("")
        self.environment = os.environ | {"NOTIFY_SOCKET": "@" + self.systemd.getsockname()[1:].decode()}
        self.subscriber = self.enter_context(Subscriber(self.endpoint))

    def start(self, command=COMMAND):
        self.notices()
        with (self.folder / "stderr").open("a") as log:
            self.process = subprocess.Popen(
                [*command, "run", "--config", self.config], env=self.environment, stderr=log
            )
        self.callback(self.kill, self.process)
        self.systemd.settimeout(120)
        self.start_notices = [self.systemd.recv(999)]
        while b"READY=1" not in self.start_notices[-1]:
            self.start_notices.append(self.systemd.recv(999))

    def notices(self):
        """What systemd has been told since the last call."""
        self.systemd.setblocking(False)
        notices = []
        with contextlib.suppress(BlockingIOError):
            while True:
                notices.append(self.systemd.recv(999))
        return notices

    def play(self, sweeps, speed=4):
        """In the background. The sonar goes on obeying commands afterwards."""
        self.played = threading.Event()

        def run():
            self.player.play(sweeps, speed)
            self.played.set()
            self.player.idle(float("inf"))

        thread = threading.Thread(target=run)
        thread.start()
        self.callback(thread.join)
        self.callback(self.player.stopping.set)

    def hear_until(self, condition, timeout_s=60):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, (self.status, (self.folder / "stderr").read_text())
            if received := self.subscriber.receive(0.02):
                self.heard.append(received)

    def hear_for(self, duration_s):
        deadline_s = time.monotonic() + duration_s
        self.hear_until(lambda: time.monotonic() > deadline_s)

    def hear_status(self, condition=bool):
        """Wait for a new status that meets the condition."""
        known = len(self.heard)
        self.hear_until(
            lambda: len(self.heard) > known and self.heard[-1][0] == "status" and condition(self.status)
        )

    def of(self, wanted):
        return [message for topic, message in self.heard if topic == wanted]

    @property
    def status(self):
        return next((message for topic, message in reversed(self.heard) if topic == "status"), None)

    @property
    def contacts(self):
        return list(self.subscriber.contacts.values())

    def stop(self):
        self.hear_status()
        self.process.send_signal(signal.SIGTERM)
        self.hear_status(lambda status: status["state"] == "stopped")
        assert self.process.wait(20) == 0

    def kill(self, process=None):
        (process or self.process).kill()
        (process or self.process).wait()

    def stored(self):
        (mission,) = (self.folder / "data").iterdir()
        filed = store.load(mission).contacts
        return {number: msgspec.structs.asdict(one.contact) for number, one in filed.items()}
