"""The recording's channels for other tools: JSON, under schemas that Foxglove supports."""

import json
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from drivers.records import Pose
from onboard.schema.messages import Contact, Coverage
from onboard.schema.status import VehicleStatus

_NUMBER, _TEXT = {"type": "number"}, {"type": "string"}
_STAMP = {"type": "object", "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}}}
_UNKNOWN_COVARIANCE = 0


class Channel(NamedTuple):
    """A topic's schema."""

    name: str
    schema: dict[str, Any]


def _schema(kind: inspect.Type) -> dict[str, Any]:
    """Foxglove needs one plain type for each key, so what may be null is left out when it is."""
    match kind:
        case inspect.UnionType():
            return _schema(next(member for member in kind.types if not isinstance(member, inspect.NoneType)))
        case inspect.StructType():
            return {
                "type": "object",
                "properties": {
                    field.name: _schema(field.type) for field in kind.fields if field.name not in _NESTED
                },
            }
        case inspect.DictType():
            return {
                "type": "object",
                "properties": {side: _schema(kind.value_type) for side in ("port", "starboard")},
            }
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.FloatType() | inspect.IntType():
            return _NUMBER
    return _TEXT


_NESTED = ("footprint", "path", "bands", "links")  # lists of lists, and keys that vary
_FIX = {
    "timestamp": _STAMP,
    "frame_id": _TEXT,
    "latitude": _NUMBER,
    "longitude": _NUMBER,
    "altitude": _NUMBER,
    "position_covariance": {"type": "array", "items": _NUMBER},
    "position_covariance_type": _NUMBER,
}
CHANNELS = {
    "position": Channel("foxglove.LocationFix", {"type": "object", "properties": _FIX}),
    "chart": Channel("foxglove.GeoJSON", {"type": "object", "properties": {"geojson": _TEXT}}),
    "detection": Channel("sidewatch.Contact", _schema(inspect.type_info(Contact))),
    "coverage": Channel("sidewatch.Coverage", _schema(inspect.type_info(Coverage))),
    "status": Channel("sidewatch.Status", _schema(inspect.type_info(VehicleStatus))),
}


def _without_nulls(value: Any) -> Any:
    return (
        {key: _without_nulls(item) for key, item in value.items() if item is not None}
        if isinstance(value, dict)
        else value
    )


def as_json(message: Contact | Coverage | VehicleStatus) -> bytes:
    """For its own channel."""
    return msgspec.json.encode(_without_nulls(msgspec.to_builtins(message)))


def location_fix(pose: Pose, unix_ns: int) -> bytes:
    """Of a pose that has a latitude."""
    seconds, nanoseconds = divmod(unix_ns, 10**9)
    return msgspec.json.encode(
        {
            "timestamp": {"sec": seconds, "nsec": nanoseconds},
            "frame_id": "vehicle",
            "latitude": pose.latitude,
            "longitude": pose.longitude,
            "altitude": -(pose.depth_m or 0.0),
            "position_covariance": [0.0] * 9,
            "position_covariance_type": _UNKNOWN_COVARIANCE,
        }
    )


def chart(contacts: list[Contact]) -> bytes:
    """Points for a map panel, which shows only a channel's latest message."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [contact.longitude, contact.latitude]},
            "properties": {"name": f"C{contact.id}", "score": contact.score},
        }
        for contact in contacts
    ]
    return msgspec.json.encode({"geojson": json.dumps({"type": "FeatureCollection", "features": features})})
