"""The routes behind the button and its dialog."""

from importlib.metadata import version
from typing import Any

from girder import plugin
from girder.api import access
from girder.api.describe import Description, autoDescribeRoute
from girder.api.rest import filtermodel
from girder.constants import AccessType, TokenScope
from girder.exceptions import AccessException, RestException
from girder.models.folder import Folder
from girder.models.item import Item
from girder_jobs.models.job import Job
from girder_large_image_annotation.constants import ANNOTATION_ACCESS_FLAG

from girder_svgpcr import drawings, jobs, live, scale, stored
from girder_svgpcr.conventions.marks import Record
from girder_svgpcr.conventions.study import is_slide
from girder_svgpcr.live_routes import LiveRoutes
from girder_svgpcr.published import PublishedModel
from girder_svgpcr.study import Study

REGION = {"type": "array", "items": {"type": "number"}, "minItems": 4}
VIEW = REGION | {"maxItems": 4}
WISHES = ["map", "doubt", "done"]


def _about_a_slide(summary: str) -> Any:
    return (
        Description(summary)
        .modelParam("id", "The slide's item.", model=Item, level=AccessType.READ)
        .errorResponse("You are not logged in.", 401)
        .errorResponse("You may not read the slide.", 403)
    )


def _reading(description: Any) -> Any:
    """A route that any token which reads data may ask."""
    logged_in = access.user(scope=TokenScope.DATA_READ)
    return lambda handler: logged_in(autoDescribeRoute(description)(handler))


class Svgpcr(LiveRoutes):
    def __init__(self, is_guarded: bool, no_button: str | None) -> None:
        super().__init__()
        self._no_button = no_button
        self.route("GET", (), self.about)
        self.route("GET", ("item", ":id"), self.describe)
        self.route("GET", ("item", ":id", "job"), self.job)
        self.route("GET", ("item", ":id", "styles"), self.styles)
        self.route("POST", ("item", ":id", "run"), self.run)
        self.route("POST", ("item", ":id", "live"), self.refine)
        self.route("GET", ("item", ":id", "table"), self.table)
        self.route("POST", ("item", ":id", "table"), self.measure)
        if is_guarded:
            self.route("GET", ("item", ":id", "shared"), self.shared)

    @_reading(
        Description("Give the plugin's version, and why there is no button, if there is none.")
    )  # type: ignore[untyped-decorator]
    def about(self) -> Record:
        has_viewer = "histomicsui" in plugin.loadedPlugins()
        no_button = self._no_button if has_viewer else "The server has no HistomicsUI."
        return {"version": version("girder-svgpcr"), "noButton": no_button}

    @_reading(  # type: ignore[untyped-decorator]
        _about_a_slide(
            "Show who has drawn what in a slide's study folder, and what a run would use."
        )
    )
    def describe(self, item: Record) -> Record:
        user, folder = self.getCurrentUser(), _folder_of(item)
        study = Study.around(folder, user)
        published, documents = PublishedModel(study, user), drawings.documents_in(study)
        obstacle = _obstacle(item, user, published)
        return {
            "folder": study.folder["name"],
            "slides": len(set(study.slide_of.values())),
            "people": drawings.count_drawings(study, documents),
            "styles": drawings.styles_to_offer(study, folder, documents),
            "model": published.name,
            "pixelSize": scale.missing_pixel_size(item),
            "obstacle": obstacle and str(obstacle),
            "canRefine": live.is_on() and jobs.find_task(jobs.REFINE, user) is not None,
            "reportFileId": stored.latest_result(item, user, "model").get("report"),
            "evaluationFileId": stored.latest_result(item, user, "evaluation").get("page"),
            "hasMaps": stored.has_maps(study.items, user),
            "queue": stored.review_queue(study.items, user),
            "job": jobs.last_run(item, user),
        }

    @_reading(_about_a_slide("Show how your last run on a slide stands."))  # type: ignore[untyped-decorator]
    def job(self, item: Record) -> Record | None:
        return jobs.last_run(item, self.getCurrentUser())

    @_reading(_about_a_slide("List the classes to draw with, if the slide's study has settings."))  # type: ignore[untyped-decorator]
    def styles(self, item: Record) -> list[Record]:
        folder = _folder_of(item)
        if not (study := Study.around(folder, self.getCurrentUser())).config:
            return []
        return drawings.styles_to_offer(study, folder, drawings.documents_in(study))

    @_reading(_about_a_slide("List your layers on a slide that someone else may read."))  # type: ignore[untyped-decorator]
    def shared(self, item: Record) -> list[str]:
        layers = stored.own_layers([item], self.getCurrentUser())
        return [str(layer["_id"]) for layer in layers if stored.has_other_readers(layer)]

    @access.user  # type: ignore[untyped-decorator]
    @filtermodel(Job)  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_slide("Start a job, as you, that learns from a slide's study and maps the slide.")
        .jsonParam(
            "region",
            "[left, top, width, height] or a polygon's [x, y, ...], in base pixels. "
            "Without it, the whole slide is mapped.",
            required=False,
            schema=REGION,
        )
        .param(
            "share",
            "Whether those who may read the folder's annotations see the map.",
            dataType="boolean",
            required=False,
            default=False,
        )
        .param("mpp", "The pixel size in µm, to remember if the file has none.", required=False)
        .param(
            "offset",
            "Minutes ahead of UTC, for the time in the map's name.",
            dataType="integer",
            required=False,
        )
    )
    def run(
        self,
        item: Record,
        region: list[float] | None,
        share: bool,
        mpp: str | None,
        offset: int | None,
    ) -> Any:
        slide = _made_ready(item, self.getCurrentUser(), mpp)
        return jobs.start(
            self, jobs.RUN, slide=slide, share=share, region=region, utc_offset=offset
        )

    @access.user  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_slide("Ask your warm job for a map of a view, and start that job if need be.")
        .jsonParam("view", "[left, top, width, height] in base pixels.", schema=VIEW)
        .param("wish", "A map, a doubtful spot, or to store the model.", enum=WISHES)
        .param("mpp", "The pixel size in µm, to remember if the file has none.", required=False)
    )
    def refine(self, item: Record, view: list[float], wish: str, mpp: str | None) -> Record:
        if not live.is_on():
            raise AccessException("An administrator has turned live refinement off. Use Run.")
        user = self.getCurrentUser()

        def start(session: object) -> Record:
            return jobs.start(
                self, jobs.REFINE, slide=_made_ready(item, user, mpp), session=session
            )

        session = live.Sessions().ask(user, item, {"view": view, "wish": wish}, start)
        return {"session": session["_id"], "number": session["number"]}

    @access.user  # type: ignore[untyped-decorator]
    @filtermodel(Job)  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_slide("Start a job, as you, that makes the table of the maps in a slide's study.")
    )
    def measure(self, item: Record) -> Any:
        study = Study.around(_folder_of(item), self.getCurrentUser())
        return jobs.start(self, jobs.MEASURE, study=study.folder["_id"])

    @_reading(_about_a_slide("Show how your last table of a slide's study stands."))  # type: ignore[untyped-decorator]
    def table(self, item: Record) -> Record | None:
        user = self.getCurrentUser()
        study = Study.around(_folder_of(item), user)
        if not (job := jobs.last_job(jobs.MEASURE, user, study=study.folder["_id"])):
            return None
        made = stored.latest_result(item, user, "table", since=job["created"])
        files = {"tableFileId": made.get("table"), "sheetFileId": made.get("sheet")}
        return jobs.standing(job, user, bool(made)) | files


def _folder_of(item: Record) -> Record:
    folder: Record = Folder().load(item["folderId"], force=True)
    return folder


def _made_ready(item: Record, user: Record, mpp: str | None) -> object:
    """The id of a slide's file, once a job of hers can map it."""
    published = PublishedModel(Study.around(_folder_of(item), user), user)
    if obstacle := _obstacle(item, user, published):
        raise obstacle
    if mpp:
        scale.remember_pixel_size(item, user, mpp)
    published.hand_down()
    return item["largeImage"]["fileId"]


def _obstacle(item: Record, user: Record, published: PublishedModel) -> Exception | None:
    """What would make a job fail only after its work was done, or keep it from starting."""
    folder = _folder_of(item)
    may_write = Folder().hasAccess(folder, user, AccessType.WRITE)
    reason = published.obstacle()
    if not is_slide(item):
        reason = RestException(f"{item['name']} is not a slide that the viewer can open.")
    elif not (may_write or Folder().hasAccessFlags(folder, user, ANNOTATION_ACCESS_FLAG)):
        reason = AccessException(
            "You may not annotate this folder, so a map cannot be added. Ask its owner to let you."
        )
    elif jobs.find_task(jobs.RUN, user) is None:
        reason = RestException(jobs.NOT_INSTALLED)
    return reason
