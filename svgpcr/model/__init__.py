"""Learning a classifier from a crowd's votes on features. Importing this package loads nothing."""

METHODS = {
    "svgpcr": "drawings.training:fit_svgpcr",
    "svgp-gold": "baselines.one_label:fit_svgp_gold",
    "svgp-mv": "baselines.one_label:fit_svgp_mv",
    "vgg-gold": "baselines.one_label:fit_vgg_gold",
    "vgg-mv": "baselines.one_label:fit_vgg_mv",
    "aggnet": "baselines.em:fit_aggnet",
    "cl-mw": "baselines.crowd_layer:fit_matrix",
    "cl-vw": "baselines.crowd_layer:fit_weights",
    "cl-vwb": "baselines.crowd_layer:fit_weights_and_bias",
    "raykar": "baselines.em:fit_raykar",
}
"""Each method's function, in this package, from a `TrainingSet` and a `Run` to a `Fit`."""
