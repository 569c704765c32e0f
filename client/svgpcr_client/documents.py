"""Listing, reading and adding annotation documents, around the server's traps."""

from girder_client import GirderClient

from svgpcr_client.server import Record, RefusedError, Server


def documents_on(server: Server, item_id: str) -> list[Record]:
    """Every readable document, without its elements.

    The routes that give a whole item's or folder's at once drop documents or break their JSON.
    """
    return server.list_all("annotation", itemId=item_id)


def own_documents_on(server: Server, item_id: str) -> list[Record]:
    return [one for one in documents_on(server, item_id) if one["creatorId"] == server.user_id]


def whole_document(server: Server, listed: Record) -> Record | None:
    """With its elements; None if it has been deleted, which a server with history only notes."""
    try:
        document: Record = server.get(f"annotation/{listed['_id']}")
    except RefusedError as refusal:
        if refusal.status in (400, 404):
            return None
        raise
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
