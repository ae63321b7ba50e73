"""Each piece of work beside its peer, taking turns on one core."""

import os
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import onnxruntime
import pyxtf
from brping.pingmessage import PingParser
from pydiffmap.diffusion_map import DiffusionMap
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega
from pynmeagps import NMEAReader
from skimage.filters import threshold_multiotsu
from sklearn.kernel_approximation import Nystroem

from benchmarks.inputs import endless_line, joined_frames, real_data, real_frames, write_xtf
from benchmarks.timing import in_turns, run_here, show
from drivers.device import SonarSetup
from drivers.links import Address
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.navigation.nmea import NmeaReceiver
from drivers.reading import Notes
from drivers.records import Pose
from drivers.simulator.encoders import nmea_sentences, omniscan_profile
from drivers.sonar.omniscan import Omniscan
from onboard import methods, read_log
from onboard.compiled.scalars import random_state
from onboard.core import spotter
from onboard.desk.learning.frames import pixels_of
from onboard.detect.background import EIGENVECTOR_ITERATIONS
from onboard.detect.diffusion import COORDINATES, diffusion_map, extend, patch_features
from onboard.detect.effort import FULL_EFFORT, LADDER
from onboard.detect.nonlocal_means import PATCH_RADIUS, SEARCH_RADIUS
from onboard.detect.segmentation import PAPER_SCHEDULE, segment_chip

FEW_FRAMES, MANY_FRAMES = 4, 64
LANDMARKS = 64


def paired(*works, rounds=7):
    """Each one's times, round by round."""
    return in_turns(*works, rounds=rounds).T


def frame_and_chip():
    """The first labelled frame, and 96 x 128 pixels round its object."""
    frame = next(frame for frame in real_frames() if frame.boxes)
    pixels, box = pixels_of(frame), frame.boxes[0]
    top = int(np.clip(box.y * len(pixels) - 48, 0, len(pixels) - 96))
    left = int(np.clip(box.x * pixels.shape[1] - 64, 0, pixels.shape[1] - 128))
    return pixels, pixels[top : top + 96, left : left + 128].copy()


def replay_and_yolo(folder):
    model = Path(os.environ.get("SIDEWATCH_YOLO") or real_data().parent / "peers" / "yolov8n-1024.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed = {session.get_inputs()[0].name: np.tile(frame_and_chip()[0] / np.float32(255), (1, 3, 1, 1))}
    few, many = (write_xtf(folder / f"{n}.xtf", joined_frames(n)) for n in (FEW_FRAMES, MANY_FRAMES))
    # The peer runs for as long at a time as the replay does, so that both meet as much disturbance.
    runs = 6

    def replay(path, effort):
        with mock.patch.object(spotter._Rung, "next_effort", lambda _: LADDER[effort]):
            run_here("replay", path)

    efforts = {"replay, each further 1024 pings": FULL_EFFORT, "the same at the lowest effort": 0}
    works = [partial(replay, path, effort) for effort in efforts.values() for path in (few, many)]
    times_s = in_turns(*works, lambda: [session.run(None, feed) for _ in range(runs)], rounds=21)
    peer_s = times_s[:, -1] / runs
    for number, work in enumerate(efforts):
        ours_s = (times_s[:, 2 * number + 1] - times_s[:, 2 * number]) / (MANY_FRAMES - FEW_FRAMES)
        yield work, ours_s, "YOLOv8n, ONNX Runtime", peer_s


def nystrom(_):
    image = frame_and_chip()[0][:256, 640:896].astype(np.float32) / 20
    features = patch_features(image - image.mean(), 3, 6, 0, 256, 1, 0)
    points = np.ascontiguousarray(features.T)
    landmarks = points[np.random.default_rng(0).choice(len(points), LANDMARKS)]

    def ours():
        width, _, vectors = diffusion_map(landmarks, EIGENVECTOR_ITERATIONS)
        return width, extend(features, landmarks, width, vectors)

    width = ours()[0]

    def scikit_learn():
        return Nystroem(gamma=1 / width, n_components=LANDMARKS).fit(landmarks).transform(points)

    def pydiffmap():
        model = DiffusionMap.from_sklearn(n_evecs=COORDINATES, k=LANDMARKS - 1, epsilon=width / 4)
        return model.fit(landmarks).transform(points)

    ours_s, first_s, second_s = paired(ours, scikit_learn, pydiffmap)
    work = f"Nystrom, {len(points)} patches on {LANDMARKS} landmarks"
    yield work, ours_s, "scikit-learn Nystroem", first_s
    yield work, ours_s, "pydiffmap", second_s


def on_a_chip(_):
    cv2.setNumThreads(1)
    chip = frame_and_chip()[1]
    smooth, sizes = methods.denoise(chip), (2 * PATCH_RADIUS + 1, 2 * SEARCH_RADIUS + 1)
    denoising_s, opencv_s, frogs_s, otsu_s = paired(
        lambda: methods.denoise(chip),
        lambda: cv2.fastNlMeansDenoising(chip, None, 20, *sizes),
        lambda: segment_chip(smooth, PAPER_SCHEDULE.global_rounds, random_state(0)),
        lambda: np.digitize(smooth, threshold_multiotsu(smooth, 3)),
        rounds=200,
    )
    yield "non-local denoising, 96 x 128", denoising_s, "OpenCV", opencv_s
    yield "QSFLA-NSM, 96 x 128", frogs_s, "scikit-image three-class Otsu", otsu_s


def xtf_reading(folder):
    for path in (real_data() / "logs" / "Demowreck.xtf", write_xtf(folder / "16.xtf", joined_frames(16))):
        ours_s, peer_s = paired(
            lambda path=path: deque(read_log(path), 0), lambda path=path: pyxtf.xtf_read(str(path))
        )
        yield f"XTF reading, {path.stat().st_size / 1e6:.0f} MB", ours_s, "pyxtf", peer_s


def omniscan_parsing(_):
    frames = [
        omniscan_profile(sweep.pings[0].samples.astype(float), 30, "port", number, number / 20)
        for number, sweep in enumerate(islice(endless_line(), 200))
    ]
    device, parser = Omniscan(Address("tcp", "127.0.0.1", 9), Notes(), SonarSetup(30), "port"), PingParser()

    def ours():
        assert sum(len(device.receive(frame, 0.0)) for frame in frames) == len(frames)

    def vendor():
        states = [parser.parse_byte(byte) for frame in frames for byte in frame]
        assert states.count(PingParser.NEW_MESSAGE) == len(frames)

    ours_s, peer_s = paired(ours, vendor)
    yield f"Omniscan parsing, {len(frames)} pings singly", ours_s, "bluerobotics-ping", peer_s


def navigation_parsing(_):
    pose = Pose(1.7e9, 48.5, -68.25, heading_deg=10, speed_m_s=1.5, altitude_m=4)
    sentences, nowhere = 10 * nmea_sentences(pose), Address("tcp", "127.0.0.1", 9)
    nmea = NmeaReceiver(nowhere, Notes())
    ours_s, peer_s = paired(
        lambda: [nmea.receive(line, 0.0) for line in sentences],
        lambda: [NMEAReader.parse(line) for line in sentences],
    )
    yield f"NMEA, {len(sentences)} sentences", ours_s, "pynmeagps", peer_s

    log = mavutil.mavlink_connection(str(real_data() / "navigation" / "ardusub-2023-04-18.tlog"))
    messages = list(iter(log.recv_msg, None))
    frames = [bytes(message.get_msgbuf()) for message in messages]
    length_s = messages[-1]._timestamp - messages[0]._timestamp
    mavlink, parser = MavlinkReceiver(nowhere, Notes()), ardupilotmega.MAVLink(None)
    parser.robust_parsing = True
    ours_s, peer_s = paired(
        lambda: [mavlink.receive(frame, 0.0) for frame in frames],
        lambda: [len(parser.parse_buffer(frame) or ()) for frame in frames],
        rounds=3,
    )
    yield "MAVLink, a second of a real ArduSub link", ours_s / length_s, "pymavlink", peer_s / length_s


def peers(folder):
    rows = [
        [
            work,
            f"{1000 * np.median(ours_s):.3g}",
            peer,
            f"{1000 * np.median(peer_s):.4g}",
            "{:.1f} ({:.1f}-{:.1f})".format(*np.percentile(peer_s / ours_s, (50, 25, 75))),
        ]
        for measure in (
            replay_and_yolo,
            nystrom,
            on_a_chip,
            xtf_reading,
            omniscan_parsing,
            navigation_parsing,
        )
        for work, ours_s, peer, peer_s in measure(folder)
    ]
    show("Beside the peers", ["work", "ms", "peer", "peer ms", "median ratio (quartiles)"], rows)
