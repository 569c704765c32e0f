"""The options that only a job on a server has. Like `svgpcr.options`, it imports nothing heavy."""

from dataclasses import dataclass

from svgpcr.options import Options, option


@dataclass(frozen=True)
class LayerOptions(Options):
    """What is left on a slide, and for whom."""

    share: bool = option(
        False, "Share the layers", "Show them to all who can see the slide, not to you alone."
    )
    consensus: bool = option(
        False, "Consensus", "Also show what the annotated regions most likely are."
    )
    metadata: bool = option(
        False, "Areas as metadata", "Write a whole slide's class areas where all can see them."
    )


@dataclass(frozen=True)
class ResultOptions(Options):
    """Who may read a model, a report or a table."""

    share: bool = option(
        False, "Share the result", "Show it to all who can see the study. It rates named people."
    )


@dataclass(frozen=True)
class ClockOptions(Options):
    """How the time in a layer's name is told."""

    utc_offset: int | None = option(
        None,
        "Time zone",
        "Minutes ahead of UTC, for the time in a layer's name.",
        within=(-14 * 60, 14 * 60),
    )


@dataclass(frozen=True)
class DesignOptions(Options):
    """The paper's way to share out a study: a few regions for everyone, besides each one's own."""

    shared: int = option(
        3, "Shared regions", "How many regions everyone annotates.", within=(0, 1000)
    )
