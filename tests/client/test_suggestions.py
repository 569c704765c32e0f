"""The review queue of a blinded study, in which each person's outlines lie on a copy."""

import json

import shapely

from tests.client.archive import OWN, READ, mark, set_access, shapes_of


def test_each_entry_lies_over_the_outline_in_doubt_and_stays_dismissed(
    lead, crowd, new_folder, generated
):
    folder, drawings = new_folder(members=[]), {}
    original = lead.add_slide(folder, generated.folder / "slide-1.tiff")
    for name, person in crowd.items():
        own = lead.client.createFolder(folder["_id"], f"Annotator {person.login}")
        set_access(lead, own, [(lead, OWN), (person, READ)])
        copy = lead.client.post(f"item/{original['_id']}/copy", {"folderId": own["_id"]})
        path = generated.folder / "annotations" / name / "slide-1.json"
        drawings[copy["_id"]] = person, person.draw(copy, json.loads(path.read_text()))

    def suggested():
        lead.run("SuggestSVGPCR", folder["_id"], reviews=4, regions=1, region_um=64)
        return lead.client.get(f"svgpcr/item/{original['_id']}")["queue"]

    def place(entry):
        return entry["itemId"], entry["center"], entry["text"]

    first, *rest = queue = suggested()

    assert [entry["rank"] for entry in queue] == [1, 2, 3, 4]
    for entry in queue:
        person, drawing = drawings[entry["itemId"]]
        who, _, drawn_as = entry["text"].partition(";")[0].partition(" drew ")
        square = shapely.Point(entry["center"][:2]).buffer(entry["width"] / 2).envelope
        assert (who, entry["drawings"]) == (person.login, [drawing["_id"]])
        assert square.intersects(shapes_of(drawing["annotation"])[drawn_as])
        assert person.layers({"_id": entry["itemId"]}) == []

    layer = lead.client.get(f"annotation/{first['layerId']}")["annotation"]
    layer["elements"] = [one for one in layer["elements"] if one["id"] != first["id"]]
    lead.client.put(f"annotation/{first['layerId']}", json=layer)
    for _ in range(2):
        later = list(map(place, suggested()))
        assert place(first) not in later
        assert any(place(entry) in later for entry in rest)
        for item_id in drawings:
            kinds = [mark(one)["kind"] for one in lead.layers({"_id": item_id})]
            assert kinds.count("review") <= 1
