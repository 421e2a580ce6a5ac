"""What a cut by fractions costs, with its search for copies."""

import inputs
import pytest
from harness import CORES, Contestant

CUT = {"train": 0.9, "validation": 0.1}


@pytest.mark.parametrize(
    ("kind", "count", "floor"), [("photographs", 10_000, 0.8), ("thumbnails", 100_000, 0.5)]
)
def test_a_cut(race, out, kind, count, floor):
    where = {"pattern": inputs.distinct(kind, count), "out": out, "workers": CORES}
    contestants = {
        "cut": (cut := Contestant("ours.write_images", split=CUT, **where)),
        "whole": (whole := Contestant("ours.write_images", **where)),
    }
    race.run(f"A cut of {count:,} distinct {kind}", "images/s", count, contestants)
    race.note("against no cut", cut.over(whole), floor=floor)
