"""Shapes that HistomicsUI saved with no group, as it does those of the default style."""

import yaml

from svgpcr.study.survey import survey
from tests.client.archive import square

CONFIG = ".histomicsui_config.yaml"
COLORS = {"tumor": "#ff0000", "stroma": "#00ff00"}


def offer(default, **more):
    groups = [{"id": name, "lineColor": color} for name, color in COLORS.items()]
    settings = more | {"annotationGroups": {"defaultGroup": default, "groups": groups}}
    return yaml.safe_dump(settings, sort_keys=False).encode()


def ungrouped(color, left=0, name="Annotation 2025-01-01 10:00"):
    document = square(None, left, name=name)
    del document["elements"][0]["group"]
    document["elements"][0]["lineColor"] = color
    return document


def areas(person, folder):
    [slide] = survey(person.study(folder)).slides
    [drawn] = slide.drawn.values()
    return {name: shape.area / 100**2 for name, shape in drawn.items()}


def test_what_was_drawn_in_a_folder_that_0_1_assigned_counts_also_after_the_next_round(
    svgpcr, logged_in, lead, careful, new_folder, generated
):
    study = new_folder(members=[])
    lead.add_slide(study, generated.held_out)
    logged_in(lead)
    assign = "dsa", "assign", study["_id"], "--annotator", careful.login, "--region-um", 64
    own = {"_id": svgpcr(*assign, "--class", "tumor").stdout.strip().rpartition("/")[2]}
    items = {item["name"]: item for item in lead.client.listItem(own["_id"])}
    lead.client.delete(f"item/{items[CONFIG]['_id']}")
    lead.add_file(own, CONFIG, offer("tumor", inherit=True))
    for document in (ungrouped("rgb(255,0,0)", name="My first try"), square("stroma", 200)):
        careful.draw(items["unseen.tiff"], document)
    assert areas(lead, study) == {"tumor": 1, "stroma": 1}

    svgpcr(*assign)

    offered = careful.client.get(f"folder/{own['_id']}/yaml_config/{CONFIG}")["annotationGroups"]
    assert offered["defaultGroup"] == "default"
    careful.draw(items["unseen.tiff"], ungrouped("rgb(0,0,0)", 400))  # With no class chosen.
    assert areas(lead, study) == {"tumor": 1, "stroma": 1}
    assert any(
        "1 shape(s) saved with no group" in one for one in survey(lead.study(study)).warnings
    )


def test_a_labs_own_default_group_is_honoured_and_its_file_is_left_alone(
    svgpcr, logged_in, lead, careful, folder, generated
):
    config = lead.add_file(folder, CONFIG, content := offer("stroma"))
    below = lead.client.createFolder(folder["_id"], "Batch 1")
    slide = lead.add_slide(below, generated.held_out)
    lead.draw(slide, ungrouped("rgb(0,255,0)"))
    lead.draw(slide, ungrouped("rgb(0,0,255)", 110))
    lead.draw(slide, ungrouped("rgb(255,0,0)", 220))  # While tumor was the default.
    lead.draw(slide, ungrouped("rgb(0,255,0)", 330, name="Tumor"))
    assert {name.lower(): area for name, area in areas(lead, folder).items()} == {
        "stroma": 2,
        "tumor": 2,
    }

    logged_in(lead)
    flags = "--annotator", careful.login, "--region-um", 64, "--allow-seen"
    own = svgpcr("dsa", "assign", folder["_id"], *flags).stdout.strip().rpartition("/")[2]

    assert lead.client.get(f"item/{config['_id']}/download", jsonResp=False).content == content
    offered = careful.client.get(f"folder/{own}/yaml_config/{CONFIG}")["annotationGroups"]
    assert offered["defaultGroup"] == "default"
