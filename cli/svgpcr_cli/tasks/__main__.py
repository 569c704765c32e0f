from svgpcr_cli.tasks.cancel import exit_when_cancelled
from svgpcr_cli.tasks.main import main

exit_when_cancelled()
main(prog_name="svgpcr-tasks")
