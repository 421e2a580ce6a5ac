"""Warns of what conversion did to some pictures, as the user's options asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._dataset.resume import SplitJob
from .._messages import arg, arg_value, counted, warn
from .._pixels.losses import BANDS, DEPTH, PAGES
from .recipe import DEFAULT_QUALITY, Recipe
from .report import Skipped, SkipWarning

_LOSSES = {
    DEPTH: "{images} went down to 8 bits a sample, such as {example} (most formats keep 16 with "
    "{deep_options})",
    BANDS: "{images} lost the bands beyond colour and alpha, such as {example}",
    PAGES: "{images} lost every frame but the first, such as {example} (save each as a file)",
}


def count_losses(jobs: Sequence[SplitJob], code: str) -> tuple[int, int]:
    """Returns the number of losses of this kind, and the row of the first.

    From the shards' entries, so it covers those of earlier calls and of other processes.
    """
    found = [
        (entry.losses[code][0], int(job.plan.shard(index)[entry.losses[code][1]]))
        for job in jobs
        for index, entry in job.entries.items()
        if code in entry.losses
    ]
    return sum(count for count, _ in found), min((row for _, row in found), default=0)


def _counted(jobs: Sequence[SplitJob], place: Callable[[int], str]) -> list[str]:
    parts = []
    deep = f"{arg('encoding', 'original')} or {arg_value('png')}"
    for code, template in _LOSSES.items():
        count, first = count_losses(jobs, code)
        if count:
            images = counted(count, "image")
            parts.append(template.format(images=images, example=place(first), deep_options=deep))
    return parts


def warn_of_outcome(
    jobs: Sequence[SplitJob], recipe: Recipe, place: Callable[[int], str], boxes: list[Skipped]
) -> None:
    """Warns of losses, uneven shapes, an unused quality, and `boxes` that were faulty."""
    if parts := _counted(jobs, place):
        warn(
            f"in conversion, {'; '.join(parts)}. To store such files whole, write their bytes with "
            "ShardWriter"
        )
    entries = [entry for job in jobs for entry in job.entries.values()]
    shapes = sorted({tuple(shape) for entry in entries for shape in entry.shapes})
    if len(shapes) > 1:
        warn(
            f"the raw rows differ in shape, as {shapes[0]} and {shapes[1]} do, so they cannot be "
            f"batched as they are; pass {arg('resize')} for one shape"
        )
    encodes_jpeg = recipe.encoding in ("original", "jpeg") and any(e.converted for e in entries)
    if recipe.quality != DEFAULT_QUALITY and all(j.finished for j in jobs) and not encodes_jpeg:
        warn(
            f"{arg('quality')} had no effect, since no new JPEG was made; a picture that fits the "
            f"request keeps its bytes, so pass {arg('resize')} for smaller shards"
        )
    if boxes:
        dropped = counted(len(boxes), "box", "boxes")
        warn(f"dropped {dropped}, such as in {boxes[0]}. See report.dropped", SkipWarning)
