"""Fuzzes one of our parsers, which may raise nothing but our own one-line errors.

    python -m tests.fuzz annotations|regions|configuration|model [-max_total_time=600]

It needs atheris, and takes libFuzzer's flags. A failing input is saved in the temporary folder.
"""

import random
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

VALUE = re.compile(rb'"[^"\n]*"|-?[\d.]+|\w+')
GROUP = re.compile(rb"\[[^][]*\]|\{[^{}]*\}|<[^<>]*/>")
AWKWARD = (
    b'0 -1 1 2 0.5 300 1e-9 1e7 -1e7 1e308 NaN Infinity 99999999999999999999999 null true "" "0" '
    b'"nan" "1,5" [] {} [[]] [null] [1,2] "roi" "exclude" "\\u0000" "\\ud800" ~ *a &a !!x'
).split()


def mutate(content, max_size, seed):
    """Changed bytes mostly stop at the syntax, so most changes here swap whole values instead."""
    rng = random.Random(seed)
    tokens = list(rng.choice([VALUE, VALUE, GROUP]).finditer(content))
    if not tokens or rng.random() < 0.3:
        return atheris.Mutate(content, max_size)
    token = rng.choice(tokens)
    new = rng.choice([rng.choice(AWKWARD), rng.choice(tokens)[0], b"%d" % rng.randrange(64)])
    return (content[: token.start()] + new + content[token.end() :])[:max_size]


def main(name, *flags):
    with atheris.instrument_imports(include=["svgpcr"]):
        target = import_module(f"tests.fuzz.{name}")
        from svgpcr.errors import SvgpcrError

    def run(content):
        try:
            target.parse(content)
        except SvgpcrError as error:
            assert "\n" not in str(error) and str(error).endswith((".", "?")), error

    folder = Path(tempfile.mkdtemp(prefix=f"svgpcr-fuzz-{name}-"))
    for number, seed in enumerate(target.seeds()):
        target.parse(seed)  # A seed that is refused would reach little of the parser.
        (folder / str(number)).write_bytes(seed)
    defaults = ["-max_total_time=600", "-timeout=60", "-rss_limit_mb=4000", "-print_final_stats=1"]
    arguments = [name, *defaults, f"-artifact_prefix={folder}-", *flags, str(folder)]
    atheris.Setup(arguments, run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
