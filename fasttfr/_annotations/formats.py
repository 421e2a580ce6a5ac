"""Tells which format `annotations` is in, and has it read."""

from __future__ import annotations

import io
import re

import numpy as np

from .._labels.matching import NONE, Matcher
from .._messages import arg
from .._options import listed
from .._sources.options import SourceOptions
from .._storage.archive_path import ArchivePath
from .._storage.files import Files
from .._storage.location import Location, is_path
from .._system import fsdecode
from .._text import open_text
from .annotations import Annotations, malformed
from .options import ObjectOptions
from .small_files import files_in, is_collection, stems_of
from .voc import read_voc
from .yolo import read_yolo
from .yolo_names import NAME_FILES, class_list_of

_XML, _TEXT, _OTHERS = (b".xml",), (b".txt",), (b".json", b".csv", b".tsv", b".parquet")
_HEAD_BYTES = 4096
_OF_OTHER_LISTS = re.compile('"(bbox|segmentation|annotations)"')
_LAST_LABELS = re.compile(r"(.*/|)labels/(.*)")


def _with(files: Files, endings: tuple[bytes, ...]) -> Files:
    return files.take(np.flatnonzero(files.names.ends_with(endings, True)))


def _yolo_ids(files: Files, matcher: Matcher) -> tuple[list[str], list[int]]:
    """Each file's id and its image. labels/a.txt may be that of images/a.jpg."""
    ids = stems_of(files)
    for number, image in enumerate(matcher.exact_images_of(ids)):
        if image == NONE:
            ids[number] = _LAST_LABELS.sub(r"\1images/\2", ids[number])
    return ids, matcher.images_of(ids)[0]


def _of_collection(
    location: Location, options: ObjectOptions, matcher: Matcher, sources: SourceOptions
) -> Annotations:
    title, files = str(location), files_in(location, _XML + _TEXT + _OTHERS, sources)
    xml, text = _with(files, _XML), _with(files, _TEXT)
    is_list = np.array([fsdecode(n).rpartition("/")[2] in NAME_FILES for n in text.names], np.bool_)
    lists, text = text.take(np.flatnonzero(is_list)), text.take(np.flatnonzero(~is_list))
    ids, images = _yolo_ids(text, matcher)
    paired = np.not_equal(images, NONE)
    if len(xml.names) and paired.any():
        raise malformed(
            title,
            "it has both VOC and YOLO files; choose, as in "
            f"{arg('annotations', str(files.root / '**/*.xml'))}",
        )
    if len(xml.names):
        return read_voc(title, xml.prepared(), matcher)
    if not paired.any() and len((others := _with(files, _OTHERS)).names):
        paths = [str(others.location(index)) for index in range(len(others.names))]
        raise malformed(
            title,
            "it has no VOC or YOLO files of these images; name one file, such as "
            f"{listed(paths, 3)}",
        )
    if not ids:
        raise malformed(title, "it has no .xml or .txt files; check the path")
    # Only files that have an image are read, since the others may be notes or lists.
    ids = [ids[number] for number in np.argsort(~paired, kind="stable")]
    labels = text.take(np.flatnonzero(paired))
    class_list = class_list_of(labels, lists, bool(options.classes))
    return read_yolo(title, labels.prepared(), ids, class_list, options.instance_masks)


def _is_list_of_boxes(file: Location) -> bool:
    """COCO's results and Label Studio's tasks are lists too, but no tables of boxes."""
    head = file.head(_HEAD_BYTES)
    with open_text(io.BytesIO(head), head[:4]) as text:
        text.reconfigure(errors="replace")
        start = text.read().lstrip()
    return start.startswith("[") and not _OF_OTHER_LISTS.search(start)


def _of_path(
    source: Location, options: ObjectOptions, matcher: Matcher, sources: SourceOptions
) -> Annotations | None:
    """None for a table."""
    if is_collection(source):
        return _of_collection(source, options, matcher, sources)
    if not source.exists():
        if isinstance(source, ArchivePath):
            raise source.not_found()
        raise FileNotFoundError(
            f"no folder or file {source.absolute!r} for {arg('annotations')}; check the path"
        )
    ending = source.name.lower().rpartition(".")[2]
    if ending == "json" and not _is_list_of_boxes(source):
        from .coco import read_coco

        return read_coco(source, options.instance_masks)
    if ending == "xml":
        files = sources.find([source.address]).files.prepared()
        return read_voc(str(source), files, matcher)
    if ending in ("yaml", "yml"):
        raise malformed(str(source), "it names a YOLO dataset's images too; pass it as the source")
    return None


def read_annotations(
    options: ObjectOptions, id_column: str | None, matcher: Matcher, sources: SourceOptions
) -> Annotations:
    """`id_column` is for a table."""
    source = options.annotations
    if is_path(source):
        source = sources.locate(source)
        if (annotations := _of_path(source, options, matcher, sources)) is not None:
            if options.box_format is not None:
                raise ValueError(
                    f"{arg('box_format')} describes a table, and {source} is none; leave it out"
                )
            return annotations
    from .box_table import read_box_table

    return read_box_table(source, id_column, options)
