"""The folder that `replay --out` fills. Only files that sidewatch wrote there are ever replaced."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drivers.records import InputError

PAGE = "report.html"
_MARK = ".sidewatch-result"  # lists the result's files, one to a line
_PARTS = ("report", "chips")
# The first release's mark is empty, so its files are known by these names alone.
_FIRST_NAME = re.compile(
    r"report\.html|coverage\.geojson|contacts\.(csv|geojson|kml|gpx)|chips/\d{5,}\.png"
    r"|report/((data|panels|review|views)\.js|style\.css|(stages-)?\d+-(port|starboard)-\d+\.jpg)"
)
_OWN_NAME = re.compile(
    rf"{_FIRST_NAME.pattern}|contact-report\.html|contacts\.(csvt|prj|plan)|(probability|mosaic)(-\d+)?\.tif"
    r"|report/((probability|mosaic)(-\d+)?\.png|tools\.js|\d+-(port|starboard)-\d+-[0-9a-f]+\.jpg)"
)


def _own_names(folder: Path) -> set[str]:
    paths = (path for pattern in ("*", *(f"{part}/*" for part in _PARTS)) for path in folder.glob(pattern))
    return {name for path in paths if _OWN_NAME.fullmatch(name := path.relative_to(folder).as_posix())}


def files_of_result(folder: Path) -> set[str]:
    """Relative paths. Empty if the folder holds no result."""
    try:
        listed = set((folder / _MARK).read_text(errors="replace").splitlines())
    except OSError:
        return set()
    return _own_names(folder) & listed if listed else set(filter(_FIRST_NAME.fullmatch, _own_names(folder)))


def _refuse_foreign(folder: Path, names: set[str]) -> None:
    if foreign := names - files_of_result(folder):
        raise InputError(
            f"{folder}: already holds {min(foreign)}, which sidewatch did not write; choose another folder"
        )


@contextmanager
def result_folder(folder: Path, may_overwrite: bool) -> Iterator[Path]:
    """A hidden folder to build in. What is built replaces an earlier result only once it is whole."""
    _refuse_foreign(folder, {name for name in _own_names(folder) if "/" not in name})
    _refuse_foreign(folder, {part for part in _PARTS if (folder / part).is_file()})
    if files_of_result(folder) and not may_overwrite:
        raise InputError(f"{folder}: already holds a result; choose another folder, or add --overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=folder) as name:
        building = Path(name)
        for part in _PARTS:
            (building / part).mkdir()
        yield building
        if (building / PAGE).exists():
            built, earlier = _own_names(building), files_of_result(folder)
            _refuse_foreign(folder, built & _own_names(folder))
            (folder / _MARK).write_text("\n".join(sorted(built | earlier)))
            for part in _PARTS:
                (folder / part).mkdir(exist_ok=True)
            for file in built:
                (building / file).replace(folder / file)
            for file in earlier - built:
                (folder / file).unlink()
            (folder / _MARK).write_text("\n".join(sorted(built)))
