"""Tells which format `annotations` is in, and finds the files of each split."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._errors import DatasetError
from .._labels.matching import NONE, Matcher
from .._labels.split_files import SplitFiles, parts_by_folder, parts_by_name
from .._labels.split_folders import Splits
from .._messages import arg, listed
from .._sources.options import SourceOptions
from .._split_names import is_only_a_split
from .._storage.archive_path import ArchivePath
from .._storage.files import Files, even_sample
from .._storage.location import Location
from .._system import fsdecode
from .._text import open_text
from .annotations import Annotations, malformed, unread_format
from .image_sets import voc_splits
from .options import ObjectOptions
from .small_files import files_in, is_collection
from .voc import read_voc
from .yolo import read_yolo
from .yolo_names import NAME_FILES, class_list_of

Reader = Callable[[Files, Matcher], Annotations]

_XML, _TEXT, _JSON = (b".xml",), (b".txt",), (b".json",)
_TABLES = (b".csv", b".tsv", b".jsonl", b".parquet")
_HEAD_BYTES, _SNIFFED = 4096, 64
_COCO, _LABELME, _TABLE, _OTHER = "COCO", "LabelMe", "table", "other"
_LABEL_STUDIO, _CREATE_ML = "Label Studio's JSON", "Create ML's JSON"
# By how a JSON file starts. COCO's results are a list too, but no table of boxes.
_JSON_KINDS = {
    _LABEL_STUDIO: r'[\[{].*"(from_name|completed_by|rectanglelabels|polygonlabels)"',
    _CREATE_ML: r'\[.*"annotations".*"coordinates"',
    _LABELME: r'\{.*"(shapes|imagePath|imageData)"',
    _COCO: r'\{.*"(images|annotations|categories|licenses|info)"',
    _TABLE: r'\[(?!.*"(bbox|segmentation|annotations)")',
}
_NAMED_LIKE_COCO = re.compile(r"coco|instances")  # so that a damaged one is reported
_LAST_LABELS = re.compile(r"(.*/|)labels/(.*)")
_NOTES = re.compile(r"(.*/)?(readme|license)[^/]*|(.*/)?default|(.*/)?ImageSets/.*", re.I)


class AnnotationFiles(NamedTuple):
    """The files of each split, and the function that reads those of one."""

    read: Reader
    parts: list[SplitFiles]
    listed: Splits | None = None  # by the tree's own lists of images
    is_root: bool = False  # A folder stands for all that is in it, as a glob does not.


def _json_kind(file: Location) -> str:
    head = file.head(_HEAD_BYTES)
    with open_text(io.BytesIO(head), head[:4]) as text:
        text.reconfigure(errors="replace")
        start = text.read().lstrip()
    kinds = (kind for kind, pattern in _JSON_KINDS.items() if re.match(pattern, start, re.S))
    return next(kinds, _COCO if _NAMED_LIKE_COCO.search(file.name) else _OTHER)


def _yolo_ids(files: Files, matcher: Matcher) -> tuple[list[str], list[int]]:
    """Gives each file's id and its image. labels/a.txt may be that of images/a.jpg."""
    ids = files.stems()
    for number, image in enumerate(matcher.exact_images_of(ids)):
        if image == NONE:
            ids[number] = _LAST_LABELS.sub(r"\1images/\2", ids[number])
    return ids, matcher.images_of(ids)[0]


def _label_files(text: Files, images: Files) -> Files:
    """Gives the text files that may be YOLO's labels."""
    is_list = [fsdecode(name).rpartition("/")[2] in NAME_FILES for name in text.names]
    stems = text.stems()
    names = [stem.rpartition("/")[2] for stem in stems]
    is_note = [
        bool(_NOTES.fullmatch(stem)) or is_only_a_split(name)
        for stem, name in zip(stems, names, strict=True)
    ]
    if any(is_note):
        pictures = {stem.rpartition("/")[2] for stem in images.stems()}
        is_note = [note and name not in pictures for note, name in zip(is_note, names, strict=True)]
    return text.where(~np.array(is_list, np.bool_) & ~np.array(is_note, np.bool_))


def _names_any(text: Files, images: Files) -> bool:
    if not len(text):
        return False
    pictures = {stem.rpartition("/")[2] for stem in images.stems()}
    if any(stem.rpartition("/")[2] in pictures for stem in text.stems()):
        return True
    return any(image != NONE for image in _yolo_ids(text, Matcher(images))[1])


class _FormatFinder:
    def __init__(
        self, location: Location, images: Files, options: ObjectOptions, id_column: str | None
    ) -> None:
        self._location, self._title, self._images = location, str(location), images
        self._options, self._id_column = options, id_column

    def _yolo(self, files: Files, matcher: Matcher) -> Annotations:
        """Only files that have an image are read, since the others may be notes or lists."""
        ids, images = _yolo_ids(files, matcher)
        paired, options = np.not_equal(images, NONE), self._options
        ids = [ids[number] for number in np.argsort(~paired, kind="stable")]
        labels = files.where(paired)
        class_list = class_list_of(labels, options.names_numbers)
        return read_yolo(self._title, labels.prepared(), ids, class_list, options.instance_masks)

    def _voc(self, files: Files, matcher: Matcher) -> Annotations:
        return read_voc(self._title, files.prepared(), matcher)

    def _labelme(self, files: Files, matcher: Matcher) -> Annotations:
        from .labelme import read_labelme

        return read_labelme(self._title, files.prepared(), matcher, self._options.instance_masks)

    def _coco(self, files: Files, matcher: Matcher) -> Annotations:
        from .coco import read_coco

        return read_coco(files.location(0), self._options.instance_masks)

    def _table(self, files: Files, matcher: Matcher) -> Annotations:
        from .box_table import read_box_table

        return read_box_table(files.location(0), self._id_column, self._options)

    def _checked(self, found: AnnotationFiles) -> AnnotationFiles:
        if self._options.box_format is not None and found.read != self._table:
            raise ValueError(
                f"{arg('box_format')} describes a table, and {self._title} is none; leave it out"
            )
        return found

    def in_file(self) -> AnnotationFiles:
        file = self._location
        if not file.exists():
            if isinstance(file, ArchivePath):
                raise file.not_found()
            raise FileNotFoundError(
                f"no folder or file {file.absolute!r} for {arg('annotations')}; check the path"
            )
        ending = file.name.lower().rpartition(".")[2]
        kind = _json_kind(file) if ending == "json" else _TABLE
        if ending in ("yaml", "yml"):
            raise malformed(
                str(file), "it names a YOLO dataset's images too; pass it as the source"
            )
        if kind in (_LABEL_STUDIO, _CREATE_ML):
            raise unread_format(str(file), kind)
        readers: dict[str, Reader] = {_TABLE: self._table, _LABELME: self._labelme}
        read = self._voc if ending == "xml" else readers.get(kind, self._coco)
        return self._checked(
            AnnotationFiles(read, [SplitFiles("", file.alone(), np.arange(len(self._images)))])
        )

    def _one_each(self, files: Files, is_root: bool) -> list[SplitFiles]:
        """Makes a part of each file that describes many images, such as COCO's.

        In a dataset's root, it refuses several for the same images, since they may be for other
        tasks.
        """
        parts = parts_by_name(files, self._images)
        for part in parts:
            if is_root and len(part.files) > len(part.files.names.folders()[0]):
                paths = list(map(part.files.place, range(len(part.files))))
                raise malformed(
                    self._title,
                    f"it has several files for the same images, {listed(paths, 3)}; name one, or "
                    "choose one for each split by a glob such as annotations/instances_*.json",
                )
        return [
            part._replace(files=part.files.take(np.array([index])))
            for part in parts
            for index in range(len(part.files))
        ]

    def _of_whole_sets(self, files: Files, is_root: bool) -> AnnotationFiles | None:
        """Finds COCO's files, or else tables. It refuses formats that are known and not read."""
        json = files.ending_with(_JSON)
        kinds = np.array([_json_kind(json.location(index)) for index in range(len(json))], str)
        if (kinds == _COCO).any():
            return AnnotationFiles(self._coco, self._one_each(json.where(kinds == _COCO), is_root))
        if (is_unread := np.isin(kinds, (_LABEL_STUDIO, _CREATE_ML))).any():
            first = int(np.argmax(is_unread))
            raise unread_format(json.place(first), str(kinds[first]))
        for tables in (files.ending_with(_TABLES), json.where(kinds == _TABLE)):
            if len(tables):
                return AnnotationFiles(self._table, self._one_each(tables, is_root))
        return None

    def in_collection(self, split: object, sources: SourceOptions) -> AnnotationFiles:
        files = files_in(self._location, _XML + _TEXT + _JSON + _TABLES, sources)
        images, is_root = self._images, self._location.is_folder()
        xml, json = files.ending_with(_XML), files.ending_with(_JSON)
        text = _label_files(files.ending_with(_TEXT), images)
        sample = map(json.location, even_sample(np.arange(len(json)), _SNIFFED).tolist())
        kinds: list[tuple[str, Reader, Files, bool]] = [
            ("VOC", self._voc, xml, bool(len(xml))),
            ("LabelMe", self._labelme, json, _LABELME in map(_json_kind, sample)),
            ("YOLO", self._yolo, text, _names_any(text, images)),
        ]
        present = [kind for kind in kinds if kind[3]]
        if len(present) > 1:
            pattern = files.root / f"**/*.{'xml' if len(xml) else 'json'}"
            raise malformed(
                self._title,
                f"it has both {present[0][0]} and {present[1][0]} files; choose, as in "
                f"{arg('annotations', str(pattern))}",
            )
        if not present and (found := self._of_whole_sets(files, is_root)):
            return self._checked(found._replace(is_root=is_root))
        _, read, own, _ = present[0] if present else kinds[-1]
        if not len(own):
            raise DatasetError(
                f"{self._title} has no COCO, VOC, YOLO or LabelMe file, and no table; check it"
            )
        splits = voc_splits(own, "Main", images, split, sources) if own is xml else None
        return self._checked(AnnotationFiles(read, parts_by_folder(own, images), splits, is_root))


def find_annotations(
    location: Location,
    images: Files,
    options: ObjectOptions,
    id_column: str | None,
    split: object,
    sources: SourceOptions,
) -> AnnotationFiles:
    """Finds the files that `annotations` names, and their format. `id_column` is for tables."""
    finder = _FormatFinder(location, images, options, id_column)
    return finder.in_collection(split, sources) if is_collection(location) else finder.in_file()
