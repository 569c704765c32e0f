"""Named crowds, which between them cover the ways that real studies go."""

from collections.abc import Sequence

from svgpcr.simulate import styles
from svgpcr.simulate.crowd import Person

Crowd = tuple[Person, ...]


def standard_crowd(classes: Sequence[str], severity: float = 1.0) -> Crowd:
    """Eight people, hard on purpose: half of them share one bias, so the majority is misled."""
    habits = {
        "careful-1": (0.05, None),
        "careful-2": (0.05, None),
        **{f"overcalls-{classes[0]}-{n + 1}": (0.35 + 0.08 * n, 0) for n in range(4)},
        f"overcalls-{classes[1]}": (0.67, 1),
        "careless": (0.70, None),
    }
    return tuple(
        Person(name, styles.lapses(severity * rate, favourite))
        for name, (rate, favourite) in habits.items()
    )


def named_crowds(classes: Sequence[str]) -> dict[str, Crowd]:
    first, second, *_ = classes
    careful, beds = Person("careful", styles.careful), Person("beds", styles.beds, "everywhere")
    dabbers = tuple(Person(f"dabs-{n}", styles.dabs, "everywhere") for n in (1, 2, 3))
    return {
        "masks": (Person("reference", styles.exact, "everywhere"),),
        "dabs": dabbers,
        "beds": (*dabbers, beds),
        "specialists": (
            Person(f"only-{first}", styles.one_class(0), "everywhere"),
            Person(f"only-{second}", styles.one_class(1), "everywhere"),
            dabbers[0],
        ),
        "coarse": (careful, *(Person(f"coarse-{n}", styles.coarse) for n in (1, 2, 3, 4))),
        "mistakes": (
            careful,
            Person("slips", styles.mistakes(0.1)),
            *(Person(f"misnames-{n}", styles.mistakes(0.2 + 0.1 * n, 0)) for n in (1, 2, 3, 4)),
        ),
        "standard": standard_crowd(classes),
        "mild": standard_crowd(classes, severity=1 / 3),
        "mixed": (
            *dabbers[:2],
            beds,
            careful,
            Person("coarse", styles.coarse),
            Person("misnames", styles.mistakes(0.5, 0)),
            Person("careless", styles.mistakes(0.9)),
            Person(f"overcalls-{first}", styles.lapses(0.5, 0)),
        ),
        "prolific": (
            Person("swapped", styles.renames({0: 1, 1: 0}), "everywhere"),
            *(Person(f"careful-{n}", styles.careful, "a quarter") for n in (1, 2, 3)),
        ),
    }
