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
class DesignOptions(Options):
    """The paper's way to share out a study: a few regions for everyone, the rest for one each."""

    shared: int = option(
        3, "Shared regions", "How many regions everyone annotates.", within=(0, 1000)
    )
    regions: int = option(
        5, "Regions a person", "How many more each annotates alone.", within=(0, 1000)
    )
    region_um: float = option(500.0, "Region size (µm)", "The side of a region.", within=(32, 5000))
    seed: int = option(0, "Seed", "Another seed gives other regions.", within=(0, 2**31 - 1))
