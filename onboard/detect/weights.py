"""The weights file: all that `sidewatch train` fits, with a description of its own layers."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from drivers.records import InputError
from onboard.detect.chances import ChanceModel, ChanceTerms
from onboard.detect.network import Layer, Network
from onboard.detect.scorer import Floors, Scorer, Terms

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")
FORMAT_VERSION = 2
PROPOSER_STRIDE = 4  # tile cells along each edge of a cell of the proposer's output
_LARGEST_BYTES = 8 << 20


class View(Struct, frozen=True, forbid_unknown_fields=True):
    """The verifier's picture of a candidate, in cells that are `zoom` times finer than a tile's."""

    zoom: Annotated[int, Meta(ge=1, le=4)]
    rows: Annotated[int, Meta(ge=8, le=256, multiple_of=8)]
    columns: Annotated[int, Meta(ge=8, le=256, multiple_of=8)]
    lead: Annotated[int, Meta(ge=0, le=256)]  # columns before the candidate; the rest is for its shadow
    channels: Literal[1, 2] = 1  # contrast with the seabed close by, and then rank among all of the tile's

    def bottom_and_left(self, bottom: float, column: float) -> tuple[float, float]:
        """For `Network.run`, given a candidate's fields of those names."""
        return bottom * self.zoom, 2.0 * column * self.zoom - self.lead


class _Description(Struct, forbid_unknown_fields=True):
    proposer: Annotated[list[Layer], Meta(min_length=2, max_length=32)]
    verifier: Annotated[list[Layer], Meta(min_length=1, max_length=32)]
    view: View
    scorer: dict[str, Terms]
    floors: Floors
    chances: ChanceTerms | None = None


@dataclass(frozen=True)
class Weights:
    """Two small networks, the scorer that weighs them with the stages' evidence, and how often it finds."""

    proposer: Network
    verifier: Network
    view: View
    scorer: Scorer
    chances: ChanceModel
    digest: str = ""  # of the file

    def __post_init__(self) -> None:
        if self.verifier.shape_after(self.view.rows, self.view.columns) == (0, 0):
            raise ValueError("the verifier's view is too small for its layers")
        if (self.proposer.inputs, self.verifier.inputs) != (1, self.view.channels):
            raise ValueError("layer 0 is damaged")
        if self.view.rows % self.view.zoom or self.view.columns % self.view.zoom:
            raise ValueError("the verifier's view is not a whole number of cells")
        for size in (PROPOSER_STRIDE * 2, PROPOSER_STRIDE * 25):
            if self.proposer.shape_after(size, size) != (size // PROPOSER_STRIDE,) * 2:
                raise ValueError(f"the proposer does not give one cell for every {PROPOSER_STRIDE}")
        if self.proposer.layers[-1].padding:
            raise ValueError("the proposer's last layer is padded")


def save_weights(path: Path, weights: Weights) -> None:
    """Write a NumPy archive of plain arrays."""
    networks = {"proposer": weights.proposer, "verifier": weights.verifier}
    description = _Description(
        list(weights.proposer.layers),
        list(weights.verifier.layers),
        weights.view,
        weights.scorer.terms,
        weights.scorer.floors,
        weights.chances.terms,
    )
    arrays = {
        f"{name}{number}": matrix.astype(np.float32)
        for name, network in networks.items()
        for number, matrix in enumerate(network.matrices)
    }
    arrays["version"] = np.array(FORMAT_VERSION)
    arrays["description"] = np.frombuffer(msgspec.json.encode(description), np.uint8)
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _version_1(stored: np.lib.npyio.NpzFile) -> Weights:
    """It holds only a verifier, of fixed layers. All else is as shipped."""
    sizes = ((4, 2, 16), (3, 2, 32), (3, 2, 32), (3, 1, 32), (3, 2, 48))
    layers = {
        f"convolution{number}": Layer(size, size, outputs, stride, padding=1)
        for number, (size, stride, outputs) in enumerate(sizes)
    } | {"hidden": Layer(2, 4, 32), "output": Layer(1, 1, 1)}
    verifier = Network(list(layers.values()), [stored[name] for name in layers])
    return replace(shipped_weights(), verifier=verifier, view=View(zoom=1, rows=32, columns=64, lead=20))


def _version_2(stored: np.lib.npyio.NpzFile) -> Weights:
    described = msgspec.json.decode(stored["description"].tobytes(), type=_Description)
    proposer, verifier = (
        Network(layers, [stored[f"{name}{number}"] for number in range(len(layers))])
        for name, layers in (("proposer", described.proposer), ("verifier", described.verifier))
    )
    scorer = Scorer(described.scorer, described.floors)
    chances = ChanceModel(described.chances) if described.chances else shipped_weights().chances
    return Weights(proposer, verifier, described.view, scorer, chances)


def load_weights(path: Path) -> Weights:
    """Read a file of any version. Nothing in it is unpickled."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_BYTES)
        if (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > _LARGEST_BYTES
        ):
            raise ValueError(f"it holds more than {_LARGEST_BYTES >> 20} MB")
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as stored:
            if (version := int(stored["version"])) not in (1, 2):
                raise ValueError(f"format version {version} needs a newer sidewatch")
            weights = _version_1(stored) if version == 1 else _version_2(stored)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        zipfile.BadZipFile,
        zlib.error,
        msgspec.MsgspecError,
    ) as error:
        raise InputError(f"{path}: not usable as verifier weights ({error})") from error
    return replace(weights, digest=hashlib.sha256(content).hexdigest()[:16])


@cache
def shipped_weights() -> Weights:
    """The weights that come with the package."""
    return load_weights(SHIPPED_WEIGHTS)
