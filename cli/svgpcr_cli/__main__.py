from svgpcr_cli.main import main

main(prog_name="svgpcr")
