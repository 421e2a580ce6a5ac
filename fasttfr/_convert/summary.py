"""Sums a job up as a Report, and warns of what the user should look at."""

from __future__ import annotations

import numpy as np

from .._dataset.manifest import ShardEntry
from .._messages import arg, arg_value
from .._options import counted, listed, warn
from .._pixels.losses import BANDS, DEPTH, PAGES, SCALED
from .._pixels.masks import BINARY, GREY_AS_VOC
from .._records.image_keys import AREA, CLASS_MASK, INSTANCE_MASKS
from .folder import OutputFolder
from .job import Job
from .plan import Plan, SplitPlan
from .recipe import DEFAULT_QUALITY
from .report import Report, Skipped

_LOSSES = {
    DEPTH: "{images} went down to 8 bits a sample, such as {example} (only grey is converted "
    "with 16 bits, given {deep_options})",
    SCALED: "{images} of 9 to 15 bits had the values scaled up to 16 bits, such as {example}",
    BANDS: "{images} lost the bands beyond colour and alpha, such as {example}",
    PAGES: "{images} lost every page or frame but one, such as {example} (save each as a file)",
}
_ODD_MASKS = {
    BINARY: "the masks of {images} hold only 0 and 255, such as that of {example}. Training "
    "ignores 255 as void; if it is the foreground, save it as 1",
    GREY_AS_VOC: "the masks of {images} are RGB in greys that are among Pascal VOC's colours, such "
    "as that of {example}, and are read as those, so that 128 is class 7; if the levels are the "
    "classes, save them as grey PNG",
}


class SkipWarning(UserWarning):
    """Its own class, so that the command line, whose summary says the same, can mute it."""


def _entries(job: Job) -> list[ShardEntry]:
    return [entry for each in job.splits for _, entry in sorted(each.progress.entries.items())]


def report_of(job: Job, plan: Plan, seconds: float) -> Report:
    options, labels, source = plan.options, plan.labelling.labels, plan.inputs.source
    entries, folder = _entries(job), options.output.folder
    skips = dict(skip for each in job.splits for skip in each.skips())
    written = np.zeros(len(source), np.bool_)
    for each in job.splits:
        for index in each.progress.entries:
            written[each.plan.shard(index)] = True
    written[list(skips)] = False
    classes, counts = labels.classes, labels.counts(np.flatnonzero(written))
    boxes, dropped = sorted({box for each in job.splits for box in each.dropped_boxes()}), []
    if (objects := plan.objects) is not None:
        dropped = [Skipped(source.place(box[0]), objects.why_dropped(*box)) for box in boxes]
        if labels.ids is None:
            classes, counts = list(objects.classes), objects.counts(np.flatnonzero(written), boxes)
    return Report(
        records=sum(entry.records for entry in entries),
        shards=[str(folder / entry.name) for entry in entries],
        splits={
            each.plan.name: sum(entry.records for entry in each.progress.entries.values())
            for each in job.splits
        },
        classes=classes and list(classes),  # it may be a cached manifest's
        class_counts=counts,
        skipped=[Skipped(source.place(i), skips[i].message()) for i in sorted(skips)],
        converted=sum(entry.converted for entry in entries),
        rotated=sum(entry.rotated for entry in entries),
        unused_rows=plan.labelling.unused_rows,
        unannotated=len(plan.labelling.unannotated),
        clipped=sum(entry.clipped for entry in entries),
        dropped=dropped,
        resumed=sum(len(each.progress.reused) for each in job.splits),
        bytes=sum(entry.size for entry in entries),
        seconds=seconds,
        finished=all(each.progress.finished for each in job.splits),
        _out=str(folder),
        _dry_run=options.run.dry_run,
        _storage_options=options.run.storage_options,
    )


def warn_of_unmoved_features(plan: Plan) -> None:
    """These may have been made for the new size, so they are no error."""
    extras, decoding = plan.labelling.extras, plan.options.recipe.decoding
    keys = {*plan.labelling.schema, *(extras.keys if extras else ())}
    keys = keys.difference(plan.options.keys.stored.values())
    if decoding.size and (unmoved := keys & {AREA, INSTANCE_MASKS, CLASS_MASK}):
        warn(
            f"{listed(sorted(unmoved))} will be stored as given, and not resized with the picture; "
            f"pass {arg('annotations')} and {arg('masks')} for boxes, areas and masks that move "
            "with it"
        )


def warn_of_splits(splits: list[SplitPlan], folder: OutputFolder) -> None:
    for split in splits:
        if not len(split.members):
            warn(f"split {split.name!r} gets no image")
    folder.warn_of_leftovers({each.split.stem for each in splits})


def _counted(job: Job, plan: Plan, templates: dict[str, str]) -> list[str]:
    """From the shards' entries, so it covers those of earlier calls and of other processes."""
    parts = []
    deep = f"{arg('encoding', 'original')} or {arg_value('png')} and no {arg('resize')}"
    for code, template in templates.items():
        found = [
            (entry.losses[code][0], int(each.plan.shard(index)[entry.losses[code][1]]))
            for each in job.splits
            for index, entry in each.progress.entries.items()
            if code in entry.losses
        ]
        if found:
            images = counted(sum(count for count, _ in found), "image")
            example = plan.inputs.source.place(min(image for _, image in found))
            parts.append(template.format(images=images, example=example, deep_options=deep))
    return parts


def _warn_of_losses(job: Job, plan: Plan) -> None:
    for message in _counted(job, plan, _ODD_MASKS):
        warn(message)
    if parts := _counted(job, plan, _LOSSES):
        warn(
            f"in conversion, {'; '.join(parts)}. To store such files whole, write their bytes with "
            "ShardWriter"
        )


def warn_of_outcome(job: Job, plan: Plan, report: Report) -> None:
    _warn_of_losses(job, plan)
    shapes = sorted({tuple(shape) for entry in _entries(job) for shape in entry.shapes})
    if len(shapes) > 1:
        warn(
            f"the raw rows differ in shape, as {shapes[0]} and {shapes[1]} do, so they cannot be "
            f"batched as they are; pass {arg('resize')} for one shape"
        )
    recipe = plan.options.recipe
    encodes_jpeg = report.converted and recipe.encoding in ("original", "jpeg")
    if recipe.quality != DEFAULT_QUALITY and report.finished and not encodes_jpeg:
        warn(
            f"{arg('quality')} had no effect, since no new JPEG was made; a picture that fits the "
            f"request keeps its bytes, so pass {arg('resize')} for smaller shards"
        )
    faulty = {box for each in job.splits for box in each.dropped_boxes() if box[2] != "cropped"}
    if faulty and plan.objects is not None:
        first = Skipped(
            plan.inputs.source.place(min(faulty)[0]), plan.objects.why_dropped(*min(faulty))
        )
        boxes = counted(len(faulty), "box", "boxes")
        warn(f"dropped {boxes}, such as in {first}. See report.dropped", SkipWarning)
    if report.skipped:
        finished = [each for each in job.splits if each.progress.finished and each.skips()]
        lists = ["report.skipped", *(str(each.plan.split.skip_list) for each in finished)]
        warn(
            f"skipped {counted(len(report.skipped), 'image')}, such as {report.skipped[0]}. "
            f"See {' and '.join(lists)}",
            SkipWarning,
        )
