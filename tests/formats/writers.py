"""Each log format, written from its layout. All take sweeps and return the path to replay."""

import gzip
import json
import math
import struct
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np
from PIL import Image
from pyproj import Proj

from drivers.simulator import encoders
from drivers.simulator.xtf_writer import xtf_bytes
from drivers.sonar import omniscan
from onboard.schema.settings import Settings
from onboard.vehicle.recording import Header, RecordingWriter

FULL_SCALE = 9000


def eight_bit(ping, count=None):
    return encoders.as_bytes(
        encoders.amplitudes_over(ping, ping.range_m, count or len(ping.samples)), FULL_SCALE
    )


def xtf(path, sweeps):
    path.write_bytes(b"".join(xtf_bytes(sweeps)))
    return path


def jsf(path, sweeps):
    messages = (
        encoders.jsf_message(ping.samples.astype(float), ping.range_m, ping.side, 21, sweep.pose)
        for sweep in sweeps
        for ping in sweep.pings
    )
    path.write_bytes(b"".join(messages))
    return path


def svlog(path, sweeps):
    start_s = sweeps[0].pose.time_s
    frames = [
        omniscan.frame(
            10, json.dumps({"timestamp": datetime.fromtimestamp(start_s, UTC).isoformat()}).encode()
        )
    ]
    for number, sweep in enumerate(sweeps):
        pose = sweep.pose
        for index, ping in enumerate(sweep.pings):
            own_clock_s = ping.time_s - start_s + 77 * index
            frames.append(
                encoders.omniscan_profile(
                    ping.samples.astype(float), ping.range_m, ping.side, number, own_clock_s
                )
            )
        if pose.latitude is not None:
            fix = {
                "lat": round(pose.latitude * 1e7),
                "lon": round(pose.longitude * 1e7),
                "hdg": round(pose.heading_deg * 100),
            }
            frames.append(
                omniscan.frame(150, json.dumps({"message": {"type": "GLOBAL_POSITION_INT", **fix}}).encode())
            )
    path.write_bytes(b"".join(frames))
    return path


def svlz(path, sweeps):
    path.write_bytes(gzip.compress(svlog(path, sweeps).read_bytes(), 1))
    return path


def imagenex(path, sweeps):
    with path.open("wb") as file:
        for number, sweep in enumerate(sweeps):
            record, time = bytearray(4096), datetime.fromtimestamp(round(sweep.pose.time_s, 3), UTC)
            struct.pack_into(">4sIHHBB", record, 0, b"872", number, 4096, 1000, 1, 8)
            stamp = f"{time:%d-%b-%Y}\0{time:%H:%M:%S}\0.{round(time.microsecond / 1000):03d}".encode()
            struct.pack_into("26s", record, 19, stamp)
            record[46] = 7
            port, starboard = (eight_bit(ping, 1000) for ping in sweep.pings)
            record[1000:3000] = port[::-1].tobytes() + starboard.tobytes()
            struct.pack_into("100s", record, 3200, encoders.nmea_sentences(sweep.pose)[0])
            file.write(record)
    return path


def dvs(path, sweeps, is_padded=True):
    ping, rate_hz = sweeps[0].pings[0], 1 / round(sweeps[1].pose.time_s - sweeps[0].pose.time_s, 4)
    with path.open("wb") as file:
        file.write(
            struct.pack("<IffiBB", 1, ping.range_m / len(ping.samples), rate_hz, len(ping.samples), 1, 1)
            + bytes(2 * is_padded)
        )
        for sweep in sweeps:
            pose = sweep.pose
            file.write(
                struct.pack(
                    "<ddff",
                    math.radians(pose.latitude),
                    math.radians(pose.longitude),
                    pose.speed_m_s,
                    math.radians(pose.heading_deg),
                )
            )
            file.writelines(eight_bit(ping).tobytes() for ping in sweep.pings[:: 1 if is_padded else -1])
    return path


def unpadded_dvs(path, sweeps):
    return dvs(path, sweeps, is_padded=False)


def logdoc(path, sweeps):
    utm = Proj(proj="utm", zone=30, ellps="WGS84")

    def record(kind, time, payload):
        stamp = (
            time.year,
            time.month,
            time.day,
            time.hour,
            time.minute,
            time.second * 1000 + round(time.microsecond / 1000),
        )
        body = struct.pack("<BBH4BH2xI", 1, kind, *stamp, len(payload)) + payload
        return b"\xff" * 4 + body + bytes([reduce(xor, body)])

    with path.open("wb") as file:
        file.write(b"StarfishScanlineLog".ljust(65_664, b"\0"))
        for sweep in sweeps:
            pose, time = sweep.pose, datetime.fromtimestamp(sweep.pose.time_s, UTC)
            easting_m, northing_m = utm(pose.longitude, pose.latitude)
            file.write(record(0x21, time, struct.pack("<cBddd", b"T", 30, northing_m, easting_m, 0)))
            file.write(record(0x20, time, struct.pack("<d", pose.heading_deg)))
            file.write(record(0x22, time, struct.pack("<d", pose.speed_m_s * 3.6)))
            blocks = (
                struct.pack("<4fI", 38, 0, -42, ping.range_m, len(ping.samples)) + eight_bit(ping).tobytes()
                for ping in sweep.pings
            )
            file.write(record(0x26, time, b"".join(blocks)))
    return path


def humminbird(path, sweeps):
    path, start_s = path.with_suffix(".DAT"), int(sweeps[0].pose.time_s)
    path.write_bytes(struct.pack(">B19xI40x", 0xC1, start_s))
    path.with_suffix("").mkdir()
    for index, name in enumerate(("B002.SON", "B003.SON")):
        with (path.with_suffix("") / name).open("wb") as file:
            for sweep in sweeps:
                pose, samples = (
                    sweep.pose,
                    eight_bit(sweep.pings[index], round(sweep.pings[index].range_m / 0.0188)),
                )
                spherical = math.atan(math.tan(math.radians(pose.latitude)) / 1.0067642927)
                values = {
                    0x81: 1000 * (pose.time_s - start_s),
                    0x82: 6_378_388 * math.radians(pose.longitude),
                    0x83: 6_378_388 * math.log(math.tan(math.pi / 4 + spherical / 2)),
                    0x84: 10 * pose.heading_deg,
                    0x85: 10 * pose.speed_m_s,
                    0x87: 10 * pose.altitude_m,
                    0xA0: len(samples),
                }
                tags = b"".join(struct.pack(">Bi", tag, round(value)) for tag, value in values.items())
                file.write(
                    b"\xc0\xde\xab\x21" + bytes([0x50, 2 + index]) + tags + b"\x21" + samples.tobytes()
                )
    return path


def recording(path, sweeps):
    with path.open("wb") as file:
        writer = RecordingWriter(file, Header(track="t", mission="m", settings=Settings(), weights=None))
        for sweep in sweeps:
            for entry in (sweep.pose, *sweep.pings):
                writer.write(entry)
        writer.finish()
    return path


def waterfall(sweeps):
    """In square pixels, for a survey at 7.5 cm a ping."""
    return np.array(
        [np.concatenate((eight_bit(s.pings[0], 400)[::-1], eight_bit(s.pings[1], 400))) for s in sweeps]
    )


def png(path, sweeps):
    Image.fromarray(waterfall(sweeps)).save(path, "PNG")
    return path


NAVIGATED = [xtf, jsf, svlog, svlz, imagenex, dvs, unpadded_dvs, logdoc, humminbird, recording]
