"""Blinded studies on a real Girder."""

import json

import pytest
import shapely

from stack.tasks import register_tasks
from svgpcr.annotations.layers import drawing_document
from svgpcr.errors import StudyError
from svgpcr.grid import Box
from svgpcr.study.survey import survey
from svgpcr.trained.model import model_from_bytes
from svgpcr_client.assign.plans import Region, read_plan
from tests.client.archive import OWN, READ, Person, download, file_id, mark, set_access, square

HEADER = "slide,annotator,left,top,width,height"


def own_slides(person, line):
    folder_id = line.rpartition("/")[2]
    return {item["name"].partition(" ")[0]: item for item in person.client.listItem(folder_id)}


def marked_regions(person, item):
    boxes = [one for layer in person.layers(item) for one in layer["annotation"]["elements"]]
    return [shapely.Point(one["center"][:2]).buffer(one["width"] / 2).envelope for one in boxes]


def test_three_people_work_blind_and_the_lead_trains_on_their_overlap(
    svgpcr, logged_in, lead, crowd, new_folder, generated
):
    folder, truth = new_folder(members=[]), generated.truth["unseen"]
    original = lead.add_slide(folder, generated.held_out)
    experts = lead.draw(original, drawing_document("Expert", truth, {"tumor": "#ff0000"}))
    logged_in(lead)
    people = [flag for person in crowd.values() for flag in ("--annotator", person.login)]
    design = ("--shared", 2, "--regions", 1, "--region-um", 96)
    result = svgpcr("dsa", "assign", folder["_id"], *people, *design)

    copies, work, regions = {}, {}, {}
    for person, line in zip(crowd.values(), result.stdout.splitlines(), strict=True):
        copy = copies[person.login] = own_slides(person, line)["unseen.tiff"]
        assert len(person.documents(copy)) == 1
        regions[person.login] = shapely.union_all(marked_regions(person, copy))
        assert regions[person.login].area == pytest.approx(3 * 192**2)
        offered = person.client.get(
            f"folder/{copy['folderId']}/yaml_config/.histomicsui_config.yaml"
        )
        colors = {one["id"]: one["lineColor"] for one in offered["annotationGroups"]["groups"]}
        assert (sorted(colors), colors["tumor"]) == (sorted(truth), "#ff0000")
        drawn = {name: shape & regions[person.login] for name, shape in truth.items()}
        work[person.login] = person.draw(copy, drawing_document("Mine", drawn, {}))
    assert shapely.intersection_all(list(regions.values())).area == pytest.approx(2 * 192**2)
    assert shapely.union_all(list(regions.values())).area == pytest.approx(5 * 192**2)

    for person in crowd.values():
        assert not person.can_read(f"annotation/{experts['_id']}")
        for login in copies:
            paths = f"item/{copies[login]['_id']}", f"annotation/{work[login]['_id']}"
            assert list(map(person.can_read, paths)) == [login == person.login] * 2
        assert survey(person.study({"_id": copies[person.login]["folderId"]})).annotators == (
            person.login,
        )

    lead.client.delete(f"annotation/{experts['_id']}")
    log, job = lead.run("RunSVGPCR", file_id(copy), region="0, 0, 64, 64")
    assert f"{', '.join(sorted(copies))} in {folder['name']}" in log
    assert not [one for one in job.warnings if "same folder" in one or "share no" in one]
    [slide] = survey(lead.study(folder)).slides
    everyone = [shapely.union_all(list(areas.values())) for areas in slide.drawn.values()]
    assert shapely.intersection_all(everyone).area > 192**2


def test_a_plan_adds_to_the_same_folders_round_after_round(
    svgpcr, logged_in, lead, careful, new_folder, generated, tmp_path
):
    folder, plan = new_folder(members=[]), tmp_path / "plan.csv"
    lead.add_slide(folder, generated.held_out)
    settings = f"classes: [tumor, fat]\nroster: [Ann]\naliases: {{Ann: {careful.login}}}"
    lead.add_file(folder, "svgpcr.yaml", settings.encode())
    logged_in(lead)
    for left in (0, 0, 700):
        plan.write_text(f"{HEADER}\nunseen,Ann,{left},0,100,68")
        line = svgpcr("dsa", "assign", folder["_id"], "--plan", plan).stdout.strip()
    items = own_slides(careful, line)
    assert sorted(items) == [".histomicsui_config.yaml", "unseen.tiff"]
    boxes = [layer["annotation"]["elements"][0] for layer in careful.layers(items["unseen.tiff"])]
    assert [(box["center"][0], box["width"]) for box in boxes] == [(50, 100), (734, 68)]


def test_later_rounds_keep_the_classes_and_give_new_regions_to_each(
    svgpcr, logged_in, girder_server, lead, crowd, new_folder, generated, tmp_path
):
    folder, (ann, bob, late) = new_folder(members=[]), crowd.values()
    lead.add_slide(folder, generated.held_out)
    logged_in(lead)

    def assign(*flags):
        lines = svgpcr("dsa", "assign", folder["_id"], *flags).stdout.splitlines()
        return {line.split("\t")[0]: line for line in lines}

    def round_for(*people, classes=()):
        flags = [flag for one in people for flag in ("--annotator", one.login.upper())]
        lines = assign(*flags, *classes, "--shared", 1, "--regions", 1, "--region-um", 64)
        copies = [(one, own_slides(one, lines[one.login])["unseen.tiff"]) for one in people]
        return [{box.bounds for box in marked_regions(*copy)} for copy in copies]

    hers, his = round_for(ann, bob, classes=("--class", "tumor", "--class", "necrosis"))
    [joiners] = round_for(late)
    assert (len(joiners), joiners & (hers | his)) == (2, hers & his)
    hers_now, his_now = round_for(ann, bob)
    assert (len(hers_now), len(hers_now & his_now), len(hers_now | his_now | joiners)) == (4, 2, 7)

    (tmp_path / "plan.csv").write_text(f"{HEADER}\nUNSEEN,{ann.login},0,0,50,50")
    line = assign("--plan", tmp_path / "plan.csv")[ann.login]
    copy = own_slides(ann, line)["unseen.tiff"]
    offered = ann.client.get(f"folder/{copy['folderId']}/yaml_config/.histomicsui_config.yaml")
    assert [one["id"] for one in offered["annotationGroups"]["groups"]] == ["tumor", "necrosis"]
    assert all(layer["annotation"]["display"]["visible"] for layer in ann.layers(copy))

    second = Person.new(girder_server, "second")
    set_access(lead, folder, [(lead, OWN), (second, OWN)])
    logged_in(second)
    flags = "dsa", "assign", folder["_id"], "--plan", tmp_path / "plan.csv"
    assert f"belongs to {lead.login}" in svgpcr(*flags, status=1).stderr


def test_a_blinded_annotator_maps_with_the_published_model(
    svgpcr, logged_in, girder_server, clicked, lead, careful, careless, new_folder, generated
):
    register_tasks(girder_server)
    folder, named = new_folder(members=[]), download(careful, clicked.model_id)
    lead.add_slide(folder, generated.held_out)
    logged_in(lead)
    assign = "dsa", "assign", folder["_id"], "--annotator", careless.login, "--region-um", 64
    line = svgpcr(*assign, "--class", "tumor").stdout.strip()
    copy = own_slides(careless, line)["unseen.tiff"]
    route = f"svgpcr/item/{copy['_id']}"

    def publish(name, content):
        lead.client.delete(
            f"item/{next(lead.client.listItem(folder['_id'], name='svgpcr.yaml'))['_id']}"
        )
        lead.add_file(folder, name, content)
        lead.add_file(folder, "svgpcr.yaml", f"model: {name.upper()}".encode())

    def mapped_with():
        careless.client.put(f"job/{careless.client.post(f'{route}/run')['_id']}/cancel")
        log, _ = careless.run("RunSVGPCR", file_id(copy), region="0,0,200,200")
        assert mark(careless.layers(copy)[-1])["model"] == mark(clicked.layer)["model"]
        [file] = careless.client.listFile(own_slides(careless, line)["Published"]["_id"])
        assert careful.login.encode() not in download(careless, file["_id"])
        return log

    publish("v1", model_from_bytes(named, "model").anonymous().to_bytes())
    assert careless.client.get(route)["model"] == "V1"
    assert "published model v1" in mapped_with()

    publish("v2", named)  # It rates the others, so only `assign` can hand it down.
    assert "you may not read" in careless.client.get(route)["obstacle"]
    svgpcr(*assign)
    assert "published model v2" in mapped_with()


def test_a_study_that_would_not_be_blind_is_refused_before_anything_is_made(
    svgpcr, logged_in, lead, careful, new_folder, generated, tmp_path
):
    folder, plan = new_folder(members=[careful]), tmp_path / "plan.csv"
    lead.draw(lead.add_slide(folder, generated.held_out), square("tumor", name="Expert"))
    logged_in(lead)

    def refusal(row=f"unseen,{careful.login},0,0,9,9"):
        plan.write_text(f"{HEADER}\n{row}")
        message = svgpcr("dsa", "assign", folder["_id"], "--plan", plan, status=1).stderr
        assert list(lead.client.listFolder(folder["_id"])) == []
        return message

    assert f"{careful.login} can read the folder" in refusal()
    set_access(lead, folder, [(lead, OWN)])
    assert "can read the folder" not in refusal()
    assert "can read 'Expert' on unseen.tiff" in refusal()

    group = lead.client.post("group", {"name": folder["name"], "public": True})
    lead.client.post(f"group/{group['_id']}/invitation", {"userId": careful.id, "quiet": True})
    careful.client.post(f"group/{group['_id']}/member")
    access = {
        "users": [{"id": lead.id, "level": OWN}],
        "groups": [{"id": group["_id"], "level": READ}],
    }
    lead.client.put(f"folder/{folder['_id']}/access", {"access": json.dumps(access)})
    assert "can read the folder" in refusal()

    assert "no account called nobody" in refusal("unseen,nobody,0,0,9,9")
    assert "no slide called other" in refusal(f"other,{careful.login},0,0,9,9")
    assert "lies off unseen" in refusal(f"unseen,{careful.login},900,0,9,9")
    refusal()
    svgpcr("dsa", "assign", folder["_id"], "--plan", plan, "--allow-seen")


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER},reason\n'=a,ann,1,2,3,4,new tissue\n",
        "\ufeffRound 2;;\r\nAnnotator;Slide;Left;Top;Width;Height\r\n;;;;;\r\nann;=a;1,0;2;3;4\r\n",
        f"{HEADER}\n\n=a, ann ,1.0,2,3,4".replace(",", "\t"),
    ],
)
def test_a_plan_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "plan.csv").write_bytes(text.encode())
    assert read_plan(tmp_path / "plan.csv") == [Region("=a", "ann", Box(1, 2, 4, 6))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slide,who\na,b", "has no header"),
        (f"{HEADER}\na,b,nan", "line 2"),
        (f"{HEADER}\na,b,1,2,3,4\nTotal,,1,2,3,4", "line 3: give a slide, an annotator"),
        (f'{HEADER}\na,b,"12,345",2,3,4', "thousands"),
    ],
)
def test_a_bad_plan_is_named(tmp_path, text, message):
    (tmp_path / "plan.csv").write_text(text)
    with pytest.raises(StudyError, match=message):
        read_plan(tmp_path / "plan.csv")
