"""The `svgpcr` command and the Slicer CLI tasks."""

import os

# By default torch's idle threads spin for so long that two runs on the same cores slow each other
# tenfold. This has to be set before torch is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
