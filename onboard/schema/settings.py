"""The core's parameters, each declared once with its default, limits and meaning."""

from typing import Annotated

from msgspec import Meta, Struct, field


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A table of the configuration file."""


class SwathSettings(Section, frozen=True):
    """How pings are rolled into tiles."""

    hop_m: Annotated[
        float, Meta(ge=2, le=30, description="New track in each tile. Shorter reports sooner and costs more.")
    ] = 7.7
    margin_m: Annotated[
        float,
        Meta(ge=1, le=10, description="Track added at each end of a tile, for objects that straddle it."),
    ] = 1.9


class NavigationSettings(Section, frozen=True):
    """How poses are trusted."""

    nominal_speed_m_s: Annotated[
        float, Meta(ge=0.1, le=12, description="Speed assumed until navigation gives one.")
    ] = 1.5
    stale_s: Annotated[
        float, Meta(ge=0.5, le=120, description="Navigation older than this gives null positions.")
    ] = 5.0
    uncertainty_m: Annotated[
        float,
        Meta(ge=0, le=1000, description="Standard deviation of a position that carries none of its own."),
    ] = 2.0
    declination_deg: Annotated[
        float, Meta(ge=-180, le=180, description="Added to a magnetic heading; east is positive.")
    ] = 0.0


class DetectSettings(Section, frozen=True):
    """What is reported, and by which weights."""

    min_score: Annotated[
        float, Meta(ge=0, le=1, description="Lowest score that is reported. 0 keeps every candidate.")
    ] = 0.5
    verifier: Annotated[
        bool, Meta(description="Propose and verify candidates with the trained networks.")
    ] = True
    weights: Annotated[
        str | None, Meta(description="A file from `sidewatch train`, in place of the shipped weights.")
    ] = None


class CoverageSettings(Section, frozen=True):
    """The reference object, whose chance of being reported is the coverage."""

    size_m: Annotated[float, Meta(ge=0.4, le=3, description="How far across the reference object is.")] = 1.0
    height_m: Annotated[float, Meta(ge=0.1, le=1.2, description="How high it is.")] = 0.4


class Settings(Section, frozen=True):
    """All that decides the core's output."""

    swath: SwathSettings = field(default_factory=SwathSettings)
    navigation: NavigationSettings = field(default_factory=NavigationSettings)
    detect: DetectSettings = field(default_factory=DetectSettings)
    coverage: CoverageSettings = field(default_factory=CoverageSettings)
