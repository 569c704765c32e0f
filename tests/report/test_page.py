"""The page in a real browser, with no network."""

import base64
import io

import numpy as np
import pytest
import shapely
from PIL import Image

from svgpcr.trained.model import load_model

SCRIPT = "</style></title><script>alert(1)</script>"
IMAGE = "\"><img src=x onerror='alert(1)'>"
FORMULA = "=1+1"


@pytest.fixture(scope="module")
def hostile(trained_on):
    def draw(slide, truth):
        truth = {name: shape & shapely.box(0, 0, 500, 768) for name, shape in truth.items()}
        return {
            SCRIPT: truth["tumor"],
            FORMULA: truth["stroma"],
            "{{ 7 * 7 }}": truth["lymphocytes"],
        }

    return trained_on({IMAGE: draw, FORMULA: draw}, slides={"slide-1": "@<script>x"})


@pytest.mark.parametrize("arguments", [(), ("--only", IMAGE)])
def test_names_stay_text_in_the_page(hostile, report_of, opened, arguments):
    page = opened(report_of(hostile, *arguments).page)

    assert page.locator("script, img, [onerror]").count() == 0
    shown = page.locator("body").inner_text()
    assert all(name in shown for name in (SCRIPT, IMAGE, FORMULA, "{{ 7 * 7 }}", "@<script>x"))


def test_names_stay_text_in_the_tables(hostile, report_of, svgpcr, read_table, tmp_path):
    report = report_of(hostile)
    svgpcr("suggest", hostile.model, hostile.study, "-o", tmp_path, "--region-um", 60)

    assert set(report.by_annotator()) == {IMAGE, f"'{FORMULA}"}
    assert {row["slide"] for row in read_table(tmp_path / "plan.csv")} == {"'@<script>x"}
    for path in (*report.page.parent.rglob("*.csv"), *tmp_path.glob("*.csv")):
        cells = [cell for row in read_table(path) for cell in row.values()]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_policy_would_stop_markup_that_slipped_through(three, report_of, opened):
    page = opened(report_of(three).page)
    violated = page.evaluate(
        """async () => {
            const violated = new Set();
            document.onsecuritypolicyviolation = e => violated.add(e.effectiveDirective);
            document.body.append(document.createRange().createContextualFragment(
                "<script>document.title = 'ran'</script><style>p {}</style><img src='x.png'>"));
            for (let wait = 0; wait < 250 && violated.size < 3; wait++)
                await new Promise(done => setTimeout(done, 20));
            return [...violated];
        }"""
    )
    assert set(violated) == {"script-src-elem", "style-src-elem", "img-src"}
    assert page.title() == "Annotation report · study"


def test_three_people_get_every_section_styled_and_pictured(three, report_of, opened):
    page = opened(report_of(three).page)

    assert page.locator("nav a").count() == page.locator("section").count() == 8
    assert page.locator("#people tbody bdi").first.inner_text() == "careful"
    assert (
        page.locator("#people tr", has_text="overcalls-tumor").get_by_text("“tumor”").count() == 1
    )
    assert page.locator(".cards").first.evaluate("e => getComputedStyle(e).display") == "grid"
    tissue = Image.open(io.BytesIO(page.locator("figure svg").first.screenshot())).convert("RGB")
    red, green, _ = np.asarray(tissue).mean(axis=(0, 1))
    assert red > green + 20  # Eosin.


def test_the_pictured_truth_lies_where_the_truth_is(three, generated):
    crowd = load_model(three.model).crowd
    assert crowd.examples
    for example in crowd.examples:
        labels = np.asarray(Image.open(io.BytesIO(base64.b64decode(example.consensus_png))))
        left, top, right, _ = example.bounds
        y, x = np.nonzero(labels)
        scale = (right - left) / labels.shape[1]
        truth = np.array([generated.truth[example.slide][name] for name in crowd.classes])
        shapely.prepare(truth)
        right_class = shapely.contains_xy(
            truth[labels[y, x] - 1], left + x * scale, top + y * scale
        )
        assert right_class.mean() > 0.85


def test_fifty_people_fit_the_page(trained_on, report_of, opened):
    def within(box):
        return lambda slide, truth: {name: shape & box for name, shape in truth.items()}

    people = {
        f"careful-{number}-with-quite-a-long-login": within(shapely.box(0, top, 768, top + 160))
        for number, top in enumerate(range(60, 560, 10))
    }
    report = report_of(trained_on(people, slides={"slide-1": "slide-1"}))
    page = opened(report.page)

    assert page.locator("#people tbody tr").count() == page.locator(".matrix").count() == 50
    assert page.locator(".pairs tbody td").count() == 50 * 50
    too_wide = (
        "[...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth)"
    )
    assert page.evaluate(f"{too_wide}.length") == 0
    assert report.page.stat().st_size < 2 * 2**20
