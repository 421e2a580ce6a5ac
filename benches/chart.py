"""Prints each figure's range over the saved runs, and draws docs/benchmarks.png from them."""

from __future__ import annotations

import math

from harness import lines_of, over_runs
from inputs import ROOT, RUNS
from matplotlib.figure import Figure

CHECKS = ("fasttfr", "structure only")
PANELS = {
    "10,000 photographs of 100 KB": (*CHECKS, "copy loop", "tuned tf.io", "tutorial script"),
    "100,000 JPEGs of 4 KB": (*CHECKS, "copy loop", "tuned tf.io"),
    "2,000 photographs, all checked": (
        "fasttfr",
        "tf.io, decoding an eighth",
        "tf.io, decoding",
    ),
    "Progressive JPEGs": ("fasttfr", "tf.io, decoding"),
    "Photographs to 224 x 224 raw": (
        "fasttfr",
        "Pillow-SIMD and tf.io",
        "OpenCV and tf.io",
        "Pillow and tf.io",
    ),
    "Write rows of 4 small features": ("write_batch", "write(dict)", "tuned tf.io", "tfrecord"),
    "Read small rows one by one": ("dicts", "tf_record_iterator and protobuf", "tfrecord-lite"),
    "Random crops and flips": ("fasttfr", "DataLoader and Pillow", "tf.data"),
}
COLOURS = {
    **dict.fromkeys((*CHECKS, "write_batch", "write(dict)", "dicts"), "#1f6fb2"),
    "copy loop": "#d5d5d5",
}
PEER_COLOUR = "#7a7a7a"


def main() -> None:
    figures = {(each.work, each.what): each for each in over_runs(RUNS)}
    print("\n".join(lines_of(list(figures.values()))))
    panels = {work: names for work, names in PANELS.items() if (work, names[0]) in figures}
    rows = math.ceil(len(panels) / 2)
    chart = Figure(figsize=(11, 0.3 + 1.9 * rows), layout="constrained")
    chart.suptitle(
        "fasttfr (blue), its peers (dark) and the machine's limits (light), on two cores"
    )
    for number, (work, names) in enumerate(panels.items(), 1):
        axes = chart.add_subplot(rows, 2, number)
        bars = axes.barh(
            [name.replace(" and ", "\nand ") for name in names],
            [figures[work, name].value for name in names],
            color=[COLOURS.get(name, PEER_COLOUR) for name in names],
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set_title(f"{work}, {figures[work, names[0]].unit}", loc="left", fontsize=10)
        axes.margins(x=0.2)
        axes.invert_yaxis()
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(ROOT / "docs" / "benchmarks.png", dpi=90)


if __name__ == "__main__":
    main()
