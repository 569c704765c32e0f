"""Suggestions as layers: each doubt on the copy of the slide that holds the outline in doubt."""

from collections import defaultdict
from dataclasses import replace

from svgpcr.annotations.text import folded
from svgpcr.options import SuggestOptions, TrainOptions
from svgpcr.workflows.suggest.results import LAYERS, Suggestions
from svgpcr.workflows.suggest.workflow import suggest
from svgpcr_client.conventions.marks import layer_mark
from svgpcr_client.rest.documents import whole_document
from svgpcr_client.rest.server import Record
from svgpcr_client.results.layers import Layer
from svgpcr_client.results.review import Doubt, dismissed_in, is_dismissed, review_layer
from svgpcr_client.results.storage import ResultFolder
from svgpcr_client.runner.workspace import Workspace
from svgpcr_client.study.folder import GirderStudy

ALL_DOUBTS = 5000
"""The longest queue that may be asked for. It is cut once the dismissed are taken out."""


def post_suggestions(
    workspace: Workspace,
    options: SuggestOptions,
    training: TrainOptions,
    shared: ResultFolder | None,
) -> None:
    model, study, job = workspace.trained(training).model, workspace.study, workspace.job
    found, longest = workspace.survey(training.experts), replace(options, reviews=ALL_DOUBTS)
    suggestions = suggest(
        model, found, study, longest, workspace.run, workspace.cache, job.progress
    )
    for warning in suggestions.warnings:
        job.warn(warning)
    dismissed = {item_id: _dismissed_on(study, item_id) for item_id in study.documents}
    on_slide = {
        name: [entry for item in copies for entry in dismissed[item["_id"]]]
        for name, copies in study.copies.items()
    }
    reviews = [one for one in suggestions.reviews if not is_dismissed(one, on_slide[one.slide])]
    suggestions = replace(suggestions, reviews=tuple(reviews[: options.reviews]))
    workspace.keep("suggestions", suggestions.write, shared)

    layers = _layers_by_item(study, suggestions, dismissed)
    for item in (item for copies in study.copies.values() for item in copies):
        kinds = {layer_mark(one).get("kind") for one in study.documents[item["_id"]]}
        if layers[item["_id"]] or kinds & LAYERS.keys():
            workspace.post(item, layers[item["_id"]], bool(shared), tuple(LAYERS))


def _dismissed_on(study: GirderStudy, item_id: str) -> list[Record]:
    queues = [
        whole_document(study.server, one["_id"])
        for one in study.documents[item_id]
        if layer_mark(one).get("kind") == "review" and one["creatorId"] == study.server.user_id
    ]
    entries = [entry for queue in filter(None, queues) for entry in dismissed_in(queue)]
    return list({repr(entry): entry for entry in entries}.values())


def _layers_by_item(
    study: GirderStudy, suggestions: Suggestions, dismissed: dict[str, list[Record]]
) -> dict[str, list[Layer]]:
    layers: dict[str, list[Layer]] = defaultdict(list)
    entries: dict[str, list[tuple[Doubt, Record]]] = defaultdict(list)
    for name, documents in suggestions.layers().items():
        original = study.copies[name][0]["_id"]
        for document in documents:
            if layer_mark(document)["kind"] != "review":
                layers[original].append(Layer(document))
                continue
            doubts = [one for one in suggestions.reviews if one.slide == name]
            for doubt, element in zip(doubts, document["elements"], strict=True):
                own = [
                    s for s in study.sources[name] if folded(s.annotator) == folded(doubt.annotator)
                ]
                own = [source for source in own if source.reaches(doubt.box)] or own
                item_id = own[0].item_id if own else original
                drawings = [source.document_id for source in own if source.item_id == item_id]
                entries[item_id].append((doubt, element | {"user": {"drawings": drawings}}))
    for item_id, gone in dismissed.items():
        if entries[item_id] or gone:
            layers[item_id].append(Layer(review_layer(LAYERS["review"][0], entries[item_id], gone)))
    return layers
