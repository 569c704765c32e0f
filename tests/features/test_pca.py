"""The projection that a model keeps."""

import torch

from benchmarks.bcss import slide_path
from svgpcr.features.extractor import Extractor
from svgpcr.features.pca import fit_projection
from svgpcr.features.spec import CELL_PX
from svgpcr.grid import Box
from svgpcr.options import RunOptions
from svgpcr.slides.local import LocalSlide
from svgpcr.trained.model import load_model


@torch.no_grad()
def test_turning_real_tissue_changes_its_projected_features_little(bcss_model):
    """The model learnt from the top half of the region, and these cells lie in the other."""
    model, cells = load_model(bcss_model), Box(20, 100, 180, 160)
    extractor = Extractor(model.features, RunOptions(), None)
    slide = extractor.prepare(LocalSlide(slide_path("A0D2")))
    tissue = slide.has_tissue(slide.grid(CELL_PX), cells)
    plain, turned = (extractor.engine.sparse(slide, cells, tissue, view) for view in (0, 5))

    def orientation_share(project):
        return float(
            (project(plain) - project(turned)).var(0).sum() / project(plain).var(0).sum() / 2
        )

    plain_pca = orientation_share(fit_projection(plain, plain[:0], model.features))
    assert plain_pca > 0.3
    assert orientation_share(model.projection) < plain_pca / 2
