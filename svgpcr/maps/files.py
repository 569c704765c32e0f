"""Writing a map's files into a folder, beside those of other maps."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.annotations.bulk import collector_paused
from svgpcr.errors import OutputError
from svgpcr.maps.folders import read_mark
from svgpcr.maps.identity import Identity
from svgpcr.maps.outputs import OUTPUTS
from svgpcr.maps.outputs.outlines import DOCUMENT
from svgpcr.options import PredictOptions
from svgpcr.output import Result

if TYPE_CHECKING:
    from svgpcr.maps.tissue_map import TissueMap


def map_result(identity: Identity, folder: Path) -> Result:
    """Where a map goes. It replaces only an unedited map of the same slide, region and person."""
    document = folder / (identity.name + DOCUMENT.ending)
    outputs = {identity.name + output.ending: output for output in OUTPUTS}

    @collector_paused()
    def recognises(path: Path) -> bool:
        return outputs[path.name].matches(path, read_mark(document) or {})

    return Result(
        document,
        list(outputs),
        recognises,
        source=identity.location,
        vet=lambda result: _refuse_another_map(result, identity),
    )


def write_map(tissue_map: "TissueMap", folder: Path, options: PredictOptions) -> list[Path]:
    """Returns the files, with the annotation document first."""
    name = tissue_map.identity.name
    wanted = {name + output.ending: output for output in OUTPUTS if output.is_wanted(options)}
    _ = tissue_map.areas  # Made once, with the labels, before the threads that share them start.
    with map_result(tissue_map.identity, folder).writing() as draft, ThreadPoolExecutor() as pool:
        running = [
            pool.submit(output.write, draft / file, tissue_map)
            for file, output in wanted.items()
            if not output.needs_polygons
        ]
        for file, output in wanted.items():
            if output.needs_polygons:
                output.write(draft / file, tissue_map)
        for thread in running:
            thread.result()
    return [folder / file for file in wanted]


def _refuse_another_map(result: Result, identity: Identity) -> None:
    """A slide is the same if its content is, or its path. Maps of release 0.1 name no slide."""
    earlier, ours = read_mark(result.main), identity.attributes()
    if not earlier or "slide_hash" not in earlier:
        return
    source = result.receipt.source
    is_same_slide = earlier["slide_hash"] == ours["slide_hash"] or result.source == source != ""
    is_same_kind = (earlier.get("kind"), earlier.get("as")) == (identity.kind, ours["as"])
    if not (is_same_slide and is_same_kind):
        person = f" as {earlier['as']}" if earlier.get("as") else ""
        raise OutputError(
            f"{result.source or ours['slide']} would replace {result.main}, which is the "
            f"{earlier.get('kind')} map of "
            f"{source or 'another ' + earlier['slide']}{person}. Map it into another folder."
        )
