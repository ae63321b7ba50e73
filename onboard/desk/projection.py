"""Applies `--crs`: projected navigation becomes WGS 84 on the way in, and contacts get both."""

from dataclasses import replace

import msgspec
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from drivers.records import InputError, Pose, PoseBlock
from onboard.schema.controls import Input
from onboard.schema.messages import Contact


class Projection:
    """Between a log's projected metres and WGS 84."""

    def __init__(self, name: str) -> None:
        try:
            crs = CRS.from_user_input(name)
            self._transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except ProjError as error:
            raise InputError(
                f"--crs {name}: not a known coordinate system; write it like EPSG:32619"
            ) from error
        if not crs.is_projected:
            raise InputError(
                f"--crs {name}: name the projected system that the log's metres are in, like EPSG:32619"
            )
        self._unit_m = crs.axis_info[0].unit_conversion_factor

    def to_degrees(self, record: Input) -> Input:
        """The same record, with any position in degrees."""
        if isinstance(record, Pose) and record.easting_m is not None and record.northing_m is not None:
            longitude, latitude = self._transformer.transform(record.easting_m, record.northing_m)
            return replace(record, latitude=latitude, longitude=longitude, easting_m=None, northing_m=None)
        if isinstance(record, PoseBlock) and "easting_m" in record.columns:
            columns = dict(record.columns)
            columns["longitude"], columns["latitude"] = self._transformer.transform(
                columns.pop("easting_m"), columns.pop("northing_m")
            )
            return PoseBlock(columns)
        return record

    def with_metres(self, contact: Contact) -> Contact:
        """The same contact, with its easting and northing too."""
        if contact.latitude is None:
            return contact
        x, y = self._transformer.transform(contact.longitude, contact.latitude, direction="INVERSE")
        return msgspec.structs.replace(
            contact, easting_m=round(x * self._unit_m, 2), northing_m=round(y * self._unit_m, 2)
        )
