"""Her corrections on a server, without the viewer."""

import shapely

from svgpcr_client.study.models import fetch_model, model_file
from tests.client.archive import file_id, shapes_of, square


def test_they_stand_in_her_jobs_and_are_votes_in_anyone_else_s(
    new_study, careful, careless, generated
):
    study = new_study()
    x, y = shapely.maximum_inscribed_circle(generated.truth["unseen"]["stroma"]).coords[0]
    careful.draw(study.unseen, square("tumor", x - 20, y - 20, 40, name="corrections, mine"))

    log, _ = careful.run("RunSVGPCR", file_id(study.unseen))
    assert "Following your corrections on 1 slide(s)." in log
    [layer] = careful.layers(study.unseen)
    assert shapes_of(layer["annotation"])["tumor"].contains(shapely.Point(x, y).buffer(16))

    first, second = (dict(careful.run("TrainSVGPCR", study.folder["_id"])[1].stored) for _ in "12")
    assert first == second
    item = careful.server.get(f"item/{first['refinement']}")
    assert fetch_model(careful.server, model_file(careful.server, item)).model.corrections

    his = careless.study(study.folder)
    assert [one.annotator for one in his.drawings("unseen")] == [careful.login]


def test_the_warm_task_is_refused_from_the_menu(clicked, careful):
    _, job = careful.run("RefineSVGPCR", file_id(clicked.unseen), status=1)
    assert "Press Run SVGPCR there, and then Refine" in job.reason
