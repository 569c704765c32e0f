"""Runs one task as a container's first process."""

import gc
import os
import sys

from svgpcr_cli.tasks.cancel import exit_when_cancelled
from svgpcr_cli.tasks.main import main

exit_when_cancelled()
# Someone is waiting. Collecting garbage during torch's import and unloading it at the end would
# take a good part of a short job.
gc.set_threshold(100_000)
try:
    main(prog_name="svgpcr-tasks")
except SystemExit as ending:
    sys.stdout.flush()
    os._exit(int(ending.code or 0))
