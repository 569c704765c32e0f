"""Listing, reading and adding annotation documents, around the server's traps."""

from datetime import timedelta

from girder_client import GirderClient

from svgpcr.errors import ServerError
from svgpcr_client.conventions.marks import as_time
from svgpcr_client.rest.server import Record, Server


def documents_on(server: Server, item_id: str) -> list[Record]:
    """Every readable document, without its elements.

    The routes that give a whole item's or folder's at once drop documents or break their JSON.
    """
    return server.list_all("annotation", itemId=item_id)


def own_documents_on(server: Server, item_id: str) -> list[Record]:
    return [one for one in documents_on(server, item_id) if one["creatorId"] == server.user_id]


def exists(server: Server, document_id: str) -> bool:
    """Asked for a deleted document, a server with history sends it, and one without fails."""
    latest = server.get(f"annotation/{document_id}/history", limit=1)
    return bool(latest) and latest[0].get("_active") is not False


def whole_document(server: Server, document_id: str) -> Record | None:
    """With its elements; None if it was deleted since it was listed."""
    try:
        document: Record = server.get(f"annotation/{document_id}")
    except ServerError:
        if exists(server, document_id):
            raise
        server.seconds_left()
        return None
    return None if document.get("_active") is False else document


def add_document(server: Server, item_id: str, document: Record) -> Record:
    """Adds it once, even if a reply is lost. Its name and attributes must tell it from others."""
    tried = False

    def send(client: GirderClient) -> Record:
        nonlocal tried
        for listed in own_documents_on(server, item_id) if tried else ():
            if all(
                listed["annotation"].get(key) == document[key] for key in ("name", "attributes")
            ):
                return listed
        tried = True
        return dict(client.post("annotation", {"itemId": item_id}, json=document))

    return server.attempt(f"the annotation {document['name']!r}", send)


def saved_after(document: Record) -> timedelta:
    """How long after its making a document was last saved."""
    return as_time(document["updated"]) - as_time(document["created"])
