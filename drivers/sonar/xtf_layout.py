"""The binary records of Triton XTF, revision 41, for the reader and the writer."""

from drivers.framing import layout

FILE_MARK = 123
PACKET_MARKER = b"\xce\xfa"
HEADER_STEP_BYTES = 1024
SONAR, ATTITUDE, NAVIGATION, RAW_POSITION = 0, 3, 42, 107
PORT, STARBOARD = 1, 2
NAVIGATION_IN_METRES, NAVIGATION_IN_DEGREES = 0, 3
ALREADY_GROUND_RANGE = 2
IBM_FLOAT, IEEE_FLOAT = 1, 5

_CALENDAR = {
    "year": (14, "<u2"),
    "month": (16, "u1"),
    "day": (17, "u1"),
    "hour": (18, "u1"),
    "minute": (19, "u1"),
    "second": (20, "u1"),
}
FILE_HEADER = layout(
    256,
    mark=(0, "u1"),
    system=(1, "u1"),
    program=(2, "S8"),
    version=(10, "S8"),
    sonar=(18, "S16"),
    navigation_units=(164, "<u2"),
    sonar_channels=(166, "<u2"),
    bathymetry_channels=(168, "<u2"),
)
CHANNEL_INFO = layout(
    128,
    kind=(0, "u1"),
    correction=(2, "<u2"),
    unipolar=(4, "<u2"),
    sample_bytes=(6, "<u2"),
    legacy_samples=(8, "<u4"),
    frequency_khz=(32, "<f4"),
    starboard_m=(48, "<f4"),
    forward_m=(52, "<f4"),
    yaw_deg=(60, "<f4"),
    sample_format=(74, "u1"),
)
PING_HEADER = layout(
    256,
    marker=(0, "S2"),
    channels=(4, "<u2"),
    size=(10, "<u4"),
    **_CALENDAR,
    hundredths=(21, "u1"),
    number=(28, "<u4"),
    ship_knots=(120, "<f4"),
    ship_heading_deg=(124, "<f4"),
    ship_y=(128, "<f8"),
    ship_x=(136, "<f8"),
    knots=(152, "<f4"),
    y=(160, "<f8"),
    x=(168, "<f8"),
    layback_m=(184, "<f4"),
    depth_m=(192, "<f4"),
    altitude_m=(196, "<f4"),
    pitch_deg=(204, "<f4"),
    heading_deg=(212, "<f4"),
)
CHANNEL_HEADER = layout(
    64,
    channel=(0, "<u2"),
    slant_range_m=(4, "<f4"),
    ground_range_m=(8, "<f4"),
    delay_s=(12, "<f4"),
    duration_s=(16, "<f4"),
    samples=(42, "<u4"),
    weight=(58, "<i2"),
)
NAVIGATION_PACKET = layout(64, **_CALENDAR, microseconds=(21, "<u4"), y=(33, "<f8"), x=(41, "<f8"))
RAW_POSITION_PACKET = layout(
    64, **_CALENDAR, tenths_ms=(21, "<u2"), y=(23, "<f8"), x=(31, "<f8"), heading_deg=(59, "<f4")
)
ATTITUDE_PACKET = layout(
    64,
    heading_deg=(50, "<f4"),
    **{name: (offset + 40, kind) for name, (offset, kind) in _CALENDAR.items()},
    milliseconds=(61, "<u2"),
)
