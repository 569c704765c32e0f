"""The tasks, as a pathologist sees them in the Analyses menu."""

from dataclasses import replace

from svgpcr.options import (
    EvaluateOptions,
    MeasureOptions,
    PredictOptions,
    RunOptions,
    SlideOptions,
    SuggestOptions,
    TrainOptions,
)
from svgpcr_cli.tasks.parameters import Parameter, Section, Task, declared
from svgpcr_client.options import ClockOptions, LayerOptions, ResultOptions

BY_ID = {"reference": "_girder_id_"}
"""Makes the worker pass an id, where it would download the whole slide or folder."""

SLIDE = Parameter("slide", "image", "Slide", "The slide to map.", attributes=BY_ID, required=True)
MODEL = Parameter(
    "model", "file", "Model", "A stored or published model.", attributes=BY_ID, required=True
)
SCORED_MODEL = Parameter(
    "model", "file", "Model", "A stored model to score, in place of training.", attributes=BY_ID
)
CORRECTED_MODEL = replace(SCORED_MODEL, help="A stored model to correct, in place of training.")
STUDY = Parameter(
    "study", "directory", "Study", "A folder of annotated slides.", attributes=BY_ID, required=True
)
REGION = Parameter(
    "region",
    "region",
    "Region",
    "Draw what to map, or leave this as it is for the whole slide.",
    default="-1,-1,-1,-1",
    attributes={"shapes": "rectangle,polygon,multi"},
)
SLIDE_FILE = Parameter(
    "slide_file", "file", "Slide file", "The same slide's file, for a worker that can mount it."
)
SESSION = Parameter("session", "string", "Session", "The dialog fills this in.", default="")

WHAT_TO_SHOW = (REGION, *declared(LayerOptions, "share"), *declared(PredictOptions, "uncertainty"))
MORE_RESULTS = Section(
    "More results",
    (
        *declared(PredictOptions, but=("uncertainty",)),
        *declared(LayerOptions, but=("share",)),
        *declared(ClockOptions),
    ),
)
LEARNING = Section("Learning", (*declared(TrainOptions),))
COMPUTING = Section("Reading and computing", (*declared(SlideOptions), *declared(RunOptions)))
MAPPING = Section(COMPUTING.label, (*COMPUTING.parameters, SLIDE_FILE))
SERVER = Section(
    "Server (leave empty)",
    (
        Parameter("girderApiUrl", "string", "Address", "The server fills this in.", default=""),
        Parameter("girderToken", "string", "Token", "The server fills this in.", default=""),
    ),
)


def _study(*parameters: Parameter) -> Section:
    return Section("Study", (STUDY, *parameters, *declared(ResultOptions)), folded=False)


TASKS = {
    "RunSVGPCR": Task(
        "Run SVGPCR",
        "Learns from everyone's outlines in this slide's folder, and maps the tissue. "
        "For research use only.",
        (
            Section("What to map", (SLIDE, *WHAT_TO_SHOW), folded=False),
            MORE_RESULTS,
            LEARNING,
            MAPPING,
            SERVER,
        ),
    ),
    "RefineSVGPCR": Task(
        "Refine with SVGPCR",
        "Keeps a map up to date as you draw. Start it with Refine, in the Run SVGPCR dialog.",
        (Section("What to map", (SLIDE, SESSION), folded=False), SERVER),
    ),
    "TrainSVGPCR": Task(
        "Train SVGPCR",
        "Learns a model from a folder's outlines, and reports how reliable each annotator is.",
        (
            _study(),
            Section(LEARNING.label, (*LEARNING.parameters, CORRECTED_MODEL)),
            COMPUTING,
            SERVER,
        ),
    ),
    "PredictSVGPCR": Task(
        "Predict with SVGPCR",
        "Maps the tissue with a stored model, just as it is. For research use only.",
        (
            Section("What to map", (SLIDE, MODEL, *WHAT_TO_SHOW), folded=False),
            MORE_RESULTS,
            MAPPING,
            SERVER,
        ),
    ),
    "EvaluateSVGPCR": Task(
        "Evaluate SVGPCR",
        "Scores SVGPCR and its rivals on parts of the study that they did not learn from.",
        (
            _study(*declared(EvaluateOptions), SCORED_MODEL),
            Section(LEARNING.label, (*declared(TrainOptions, but=("method",)),)),
            COMPUTING,
            SERVER,
        ),
    ),
    "MeasureSVGPCR": Task(
        "Measure SVGPCR maps",
        "Makes one table of the areas, shares and verdicts of the maps in a folder.",
        (_study(*declared(MeasureOptions)), SERVER),
    ),
    "SuggestSVGPCR": Task(
        "Suggest work with SVGPCR",
        "Marks the outlines most worth a second look, and who should annotate what next.",
        (_study(*declared(SuggestOptions)), LEARNING, COMPUTING, SERVER),
    ),
}
