"""A Girder folder as a study."""

import math

import pytest
import shapely

from svgpcr.annotations.layers import layer_document
from svgpcr.errors import ServerError, StudyError
from svgpcr.study.survey import survey
from svgpcr_client.rest.server import Server
from svgpcr_client.study.catalogue import study_folder
from svgpcr_client.study.folder import GirderStudy
from tests.client.archive import OWN, READ, Person, set_access, square
from tests.client.proxy import Fault


def areas(study, **options):
    return {
        (slide.name, annotator, name): shape.area
        for slide in survey(study, **options).slides
        for annotator, drawn in slide.drawn.items()
        for name, shape in drawn.items()
    }


def copy(person, item, folder, annotations=False):
    parameters = {"folderId": folder["_id"], "copyAnnotations": annotations}
    return person.client.post(f"item/{item['_id']}/copy", parameters)


def test_many_same_named_documents_items_and_subfolders_are_each_read_once(
    lead, careful, folder, slide, generated
):
    documents = [square("tumor", 20 * (n % 12), 20 * (n // 12), 10) for n in range(120)]
    lead.client.post(f"annotation/item/{slide['_id']}", json=documents)
    for number in range(60):
        lead.client.createItem(folder["_id"], f"notes {number}")
    deep = lead.client.createFolder(lead.client.createFolder(folder["_id"], "a")["_id"], "b")
    for place, name in ((folder, "zz.tiff"), (deep, "deep.tiff")):
        careful.draw(lead.add_slide(place, generated.held_out, name), square("stroma"))
    study = careful.study(folder)
    assert len(study.drawings("unseen")) == 120
    assert areas(study) == {
        ("deep", careful.login, "stroma"): 10_000,
        ("unseen", lead.login, "tumor"): 12_000,
        ("zz", careful.login, "stroma"): 10_000,
    }


def test_private_work_is_unseen_which_is_an_error_for_the_roster_or_an_expert(
    lead, careful, careless, folder, slide
):
    careful.draw(slide, square("tumor"))
    hidden = careless.draw(slide, square("stroma"))
    access = f'{{"users": [{{"id": "{careless.id}", "level": 2}}]}}'
    careless.client.put(f"annotation/{hidden['_id']}/access", {"access": access})
    assert survey(lead.study(folder)).annotators == (careful.login,)
    with pytest.raises(StudyError, match=f"{careless.login} is named as an expert"):
        survey(lead.study(folder), experts=[careless.login])
    lead.add_file(folder, "svgpcr.yaml", f"roster: [{careless.login}]".encode())
    with pytest.raises(StudyError, match="roster"):
        survey(lead.study(folder))


def test_copies_are_one_slide_and_namesakes_are_two(
    lead, careful, careless, new_folder, folder, slide, generated
):
    careful.draw(slide, square("tumor"))
    first, second, third = (lead.client.createFolder(folder["_id"], name) for name in "abc")
    careful.draw(copy(lead, slide, first, annotations=True), square("stroma", 200))
    outside = copy(lead, slide, new_folder())
    careless.draw(copy(lead, outside, second), square("tumor"))
    namesake = lead.add_slide(third, generated.held_out)
    careless.draw(namesake, square("stroma"))
    one, other = (f"unseen-{item['_id']}" for item in (slide, namesake))
    assert areas(lead.study(folder)) == {
        (one, careful.login, "tumor"): 10_000,
        (one, careful.login, "stroma"): 10_000,
        (one, careless.login, "tumor"): 10_000,
        (other, careless.login, "stroma"): 10_000,
    }


def test_deleted_accounts_stay_apart_under_stable_names_and_may_name_nobody(
    girder_server, lead, careful, new_folder, generated
):
    leavers = [Person.new(girder_server, "leaver") for _ in range(2)]
    folder = new_folder([careful, *leavers])
    slide = lead.add_slide(folder, generated.held_out)
    for leaver in leavers:
        leaver.draw(slide, square("tumor", annotator="expert"))
        leaver.client.delete(f"user/{leaver.id}")
    names = survey(lead.study(folder)).annotators
    assert set(names) == {f"account {leaver.id[-8:]}" for leaver in leavers}
    assert survey(careful.study(folder)).annotators == names


def test_only_the_submitter_and_importers_may_name_others(lead, careful, careless, folder, slide):
    careless.draw(slide, square("tumor", annotator="expert"))
    careful.draw(slide, square("tumor", annotator="visitor"))
    assert set(survey(lead.study(folder)).annotators) == {careful.login, careless.login}
    assert set(survey(careful.study(folder)).annotators) == {"visitor", careless.login}
    lead.add_file(folder, "svgpcr.yaml", f"importers: [{careful.login}]".encode())
    assert set(survey(lead.study(folder)).annotators) == {"visitor", careless.login}


def test_our_layer_votes_only_once_someone_corrects_and_adopts_it(lead, careful, folder, slide):
    document = layer_document("SVGPCR", {"tumor": [shapely.box(0, 0, 50, 50)]}, {}, {})
    posted = careful.draw(slide, document)
    assert areas(lead.study(folder)) == {}
    document["elements"] = square("stroma")["elements"]
    careful.client.put(f"annotation/{posted['_id']}", json=document)
    assert areas(lead.study(folder)) == {}
    careful.client.put(f"annotation/{posted['_id']}", json=document | {"name": "Adopted map"})
    assert areas(lead.study(folder)) == {("unseen", careful.login, "stroma"): 10_000}


def test_the_revision_follows_every_change_but_our_own_layers(lead, careful, folder, slide):
    posted = careful.draw(slide, square("tumor"))
    layer = layer_document("SVGPCR", {"tumor": [shapely.box(0, 0, 50, 50)]}, {}, {})
    revisions = [lead.study(folder).revision()]
    ours = careful.draw(slide, layer)
    assert lead.study(folder).revision() == revisions[0]
    for change in (
        lambda: careful.client.put(f"annotation/{posted['_id']}", json=square("stroma")),
        lambda: careful.client.put(f"annotation/{ours['_id']}", json=layer | {"name": "Adopted"}),
        lambda: lead.add_file(folder, "svgpcr.yaml", b"ignore: [tumor]"),
        lambda: careful.client.delete(f"annotation/{posted['_id']}"),
    ):
        change()
        revisions.append(lead.study(folder).revision())
    assert len(set(revisions)) == 5


def test_check_warns_when_annotators_share_a_folder(
    svgpcr, logged_in, lead, careful, careless, folder, slide
):
    logged_in(lead)
    address = "girder:" + lead.client.get(f"resource/{folder['_id']}/path", {"type": "folder"})
    careful.draw(slide, square("tumor"))
    careless.draw(copy(lead, slide, lead.client.createFolder(folder["_id"], "own")), square("fat"))
    assert "same folder" not in svgpcr("check", address).output
    careless.draw(slide, square("stroma"))
    assert f"{careful.login}, {careless.login} drew in the same" in svgpcr("check", address).output


def test_the_study_is_the_nearest_readable_folder_with_settings(lead, careful, folder):
    middle = lead.client.createFolder(folder["_id"], "middle")
    inner = lead.client.createFolder(middle["_id"], "inner")
    assert study_folder(careful.server, inner["_id"])["_id"] == inner["_id"]
    lead.add_file(folder, "SVGPCR.yaml", b"")
    assert study_folder(careful.server, inner["_id"])["_id"] == folder["_id"]
    set_access(lead, folder, [(lead, OWN)])
    assert study_folder(careful.server, inner["_id"])["_id"] == inner["_id"]


def test_settings_and_a_class_table_are_read_from_items(lead, folder, slide):
    lead.draw(slide, square("tumour"))
    lead.add_file(folder, "svgpcr.yaml", b"\xef\xbb\xbfclasses:\r\n  tumor: [tumour]\r\n")
    lead.add_file(folder, "svgpcr.yaml", b"ignore: [tumor]")
    lead.add_file(folder, "GTcodes.csv", b'group,GT_code,color\ntumor,1,"rgb(255,0,0)"\n')
    lead.add_file(folder, "cohort.csv", b"age,stage\n" + b"70,2\n" * 250_000)
    found = survey(lead.study(folder))
    assert found.colors == {"tumor": "#ff0000"}
    assert any("svgpcr.yaml (1) was not read" in warning for warning in found.warnings)


def test_a_login_that_ends_midway_is_never_taken_for_no_annotations(
    girder_server, lead, careful, folder, slide, proxy
):
    careful.draw(slide, square("tumor"))
    set_access(lead, folder, [(lead, OWN), (careful, READ)], public=True)
    token = careful.account.job_token()

    def log_out():
        headers = {"Girder-Token": token}
        careful.client.sendRestRequest("DELETE", "token/session", headers=headers)

    proxy.faults = [Fault(r"^GET annotation\?", log_out, times=1)]
    with pytest.raises(ServerError, match="expired"):
        survey(GirderStudy(Server(proxy.api_url, token), folder))


def test_a_document_that_is_refused_is_an_error_and_one_just_deleted_is_not(
    careful, folder, slide, proxy
):
    careful.draw(slide, square("tumor"))
    gone = careful.draw(slide, square("stroma", 200))
    server, reading = Server(proxy.api_url, careful.job_token), f"^GET annotation/{gone['_id']}$"
    proxy.faults = [Fault(reading, 401, times=math.inf)]
    with pytest.raises(ServerError, match="401"):
        survey(GirderStudy(server, folder))
    proxy.faults = [Fault(reading, lambda: careful.client.delete(f"annotation/{gone['_id']}"))]
    assert survey(GirderStudy(server, folder)).classes == ("tumor",)
