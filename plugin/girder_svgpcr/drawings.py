"""Raw counts of a study's drawings. What counts as a class or a person is the job's to decide."""

from collections import defaultdict

from girder.constants import AccessType
from girder.models.user import User
from girder_large_image import yamlConfigFile
from girder_large_image_annotation.models.annotationelement import Annotationelement

from girder_svgpcr.conventions.marks import Record
from girder_svgpcr.conventions.study import VIEWER_CONFIG
from girder_svgpcr.stored import readable_documents
from girder_svgpcr.study import Study

MOST_STYLES = 50


def documents_in(study: Study) -> list[Record]:
    """People's documents that the user may read, without their elements."""
    fields = ["itemId", "creatorId", "groups", "annotation.attributes.annotator", "_version"]
    not_ours = {"annotation.attributes.svgpcr": {"$exists": False}}
    return readable_documents(study.items, study.user, not_ours, fields=[*fields, "access"])


def count_drawings(study: Study, documents: list[Record]) -> list[Record]:
    """On how many slides each creator has drawn each group.

    An imported document is listed under the annotator that it names, beside its importer.
    """
    drawn: dict[tuple[object, str], dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for document in documents:
        named = document.get("annotation", {}).get("attributes", {}).get("annotator") or ""
        slide = study.slide_of[document["itemId"]]
        for group in document.get("groups", ()):
            drawn[document["creatorId"], str(named)][group or ""].add(slide)
    people = [
        {
            "creator": _login(creator, study.user),
            "annotator": named or None,
            "groups": {group: len(slides) for group, slides in sorted(groups.items())},
        }
        for (creator, named), groups in drawn.items()
    ]
    return sorted(people, key=lambda person: str(person["annotator"] or person["creator"]))


def styles_to_offer(study: Study, folder: Record, documents: list[Record]) -> list[Record]:
    """The names that svgpcr.yaml lists as classes, or else the groups that people have drawn.

    There are none where the folder's own settings for the viewer say which to offer.
    """
    if "annotationGroups" in (yamlConfigFile(folder, VIEWER_CONFIG, study.user) or {}):
        return []
    drawn_in = {group: one for one in documents for group in one.get("groups", ()) if group}
    declared = study.settings.get("classes")
    names = declared if isinstance(declared, list | dict) and declared else drawn_in
    styles = []
    for name in [name for name in names if isinstance(name, str)][:MOST_STYLES]:
        rule = declared.get(name) if isinstance(declared, dict) else None
        color = rule.get("color") if isinstance(rule, dict) else None
        if not color and name in drawn_in:
            query = {"_version": drawn_in[name]["_version"], "element.group": name}
            shape = Annotationelement().findOne(query, fields=["element.lineColor"]) or {}
            color = shape.get("element", {}).get("lineColor")
        styles.append({"name": name, "color": color if isinstance(color, str) else None})
    return styles


def _login(creator_id: object, user: Record | None) -> str:
    creator = creator_id and User().load(creator_id, force=True)
    if not creator:
        return "deleted account"
    is_visible = User().hasAccess(creator, user, AccessType.READ)
    return str(creator["login"]) if is_visible else f"account {str(creator_id)[-6:]}"
