"""The text of a region."""

from svgpcr.annotations.region import parse_region


def parse(content):
    region = parse_region(content.decode(errors="surrogateescape"))  # As Python reads arguments.
    assert region is None or (region.is_valid and region.area > 0)


def seeds():
    yield from (b"10,20,300,400", b"[-1, -1, -1, -1]", b"50,50,0,10,20,0")
    yield b"0,0,50,0,50,50,0,50,-1,-1,10,10,20,10,20,20,10,20,-1,-1,40,40,60,60,60,40,40,60"
