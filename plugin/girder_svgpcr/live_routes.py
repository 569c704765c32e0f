"""The routes of a live session: two for its user's page, and two for her job."""

from typing import Any

from bson import ObjectId
from girder.api import access
from girder.api.describe import Description, autoDescribeRoute
from girder.api.rest import Resource
from girder.constants import AccessType, TokenScope
from girder.exceptions import RestException
from girder_large_image_annotation.models.annotation import Annotation

from girder_svgpcr.conventions.marks import Record, holds_corrections
from girder_svgpcr.live import Sessions


def _about_a_session(summary: str) -> Any:
    return Description(summary).param("id", "The session, which must be yours.", paramType="path")


def _waiting(summary: str) -> Any:
    """A route that holds the request for a second, unless there is news."""
    described = _about_a_session(summary).param(
        "after", "The last number seen.", dataType="integer"
    )
    logged_in = access.user(scope=TokenScope.DATA_READ)
    return lambda handler: logged_in(autoDescribeRoute(described)(handler))


class LiveRoutes(Resource):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.resourceName = "svgpcr"
        self.route("GET", ("live", ":id"), self.news)
        self.route("DELETE", ("live", ":id"), self.leave)
        self.route("GET", ("live", ":id", "request"), self.next_request)
        self.route("PUT", ("live", ":id", "answer"), self.answer)

    @_waiting("Give a live session's latest answer, or how its job stands.")  # type: ignore[untyped-decorator]
    def news(self, id: str, after: int) -> Record:
        return Sessions().news(self._own(id), self.getCurrentUser(), after)

    @access.user  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_session("End a live session.").param(
            "unused", "Your annotation of corrections, to delete if it is empty.", required=False
        )
    )
    def leave(self, id: str, unused: str | None) -> None:
        Sessions().end(self._own(id))
        user = self.getCurrentUser()
        document = unused and Annotation().load(unused, user=user, level=AccessType.WRITE)
        is_hers = document and document["creatorId"] == user["_id"] and holds_corrections(document)
        if is_hers and not document["annotation"]["elements"]:  # type: ignore[index]
            Annotation().remove(document)

    @_waiting("Give a live session's job its next request, or why it is to end.")  # type: ignore[untyped-decorator]
    def next_request(self, id: str, after: int) -> Record:
        return Sessions().next_request(self._own(id), after)

    @access.user(scope=TokenScope.DATA_WRITE)  # type: ignore[untyped-decorator]
    @autoDescribeRoute(  # type: ignore[untyped-decorator]
        _about_a_session("Store the answer of a live session's job.")
        .param("number", "That of the request.", dataType="integer")
        .jsonParam("answer", "What the page is to show.", paramType="body", requireObject=True)
    )
    def answer(self, id: str, number: int, answer: Record) -> None:
        Sessions().answer(self._own(id), number, answer)

    def _own(self, session_id: str) -> Record:
        """To anyone else, a session is as one that has ended."""
        if not ObjectId.is_valid(session_id):
            raise RestException("That is not the id of a session.")
        return {"_id": ObjectId(session_id), "userId": self.getCurrentUser()["_id"]}
