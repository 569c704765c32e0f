"""Finding folders, items and files from what a person can copy: an id, a path or an address."""

import re
from urllib.parse import urlsplit

from svgpcr.errors import ServerError
from svgpcr_client.rest.server import Record, Server


def locate(server: Server, address: str, *kinds: str) -> Record:
    """The folder, item, file or job at `address`, which must be one of `kinds`.

    An address is an id, a path such as /collection/Breast/Study, either of them after `girder:`,
    or what the browser shows for a folder, an item or an open slide.
    """
    place = address.removeprefix("girder:")
    if place.startswith(("http://", "https://")):
        link = urlsplit(place)
        if link.hostname != urlsplit(server.api_url).hostname:
            raise ServerError(f"{link.hostname} is not {server.api_url}. Set GIRDER_API_URL.")
        ids = re.findall(r"(?:folder/|item/|job/|image=)([0-9a-f]{24})", link.fragment)
        place = ids[-1] if ids else ""
    if re.fullmatch("[0-9a-f]{24}", place):
        candidates = (server.find(f"{kind}/{place}") for kind in kinds)
        found = next(filter(None, candidates), None)
    else:
        found = server.find("resource/lookup", path=place)
    if not found or found["_modelType"] not in kinds:
        raise ServerError(
            f"{server.api_url} has no {' or '.join(kinds)} at {address.partition('?token')[0]} "
            "that you may read. Check the address, and who may see it."
        )
    return dict(found)
