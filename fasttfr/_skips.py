"""Why an image is left out: a code and its facts, and the sentence for each code."""

from __future__ import annotations

from typing import Any, NamedTuple

from ._messages import PYTHON, Spelling, arg, safe_text

MISSING, NO_DECODER, TOO_MANY_PIXELS = "missing", "no_decoder", "too_many_pixels"

_AGAIN, _REPLACE = "copy or download it again", "remove or replace it"
_UNNAMED_BAND = "it has a band that its file calls neither colour nor alpha"
_ARGUMENTS: dict[str, tuple[Any, ...]] = {  # the arguments that the advice below names
    "as_jpeg": ("encoding", "jpeg"),
    "as_raw": ("encoding", "raw"),
    "four_channels": ("channels", 4),
    "max_file_size": ("max_file_size",),
    "max_pixels": ("max_pixels",),
    "overwrite": ("overwrite", True),
    "resize": ("resize",),
    "table": ("table",),
    "three_channels": ("channels", 3),
}
# Manifests store the codes and the names of their facts, so neither may change.
_PROBLEM_AND_ADVICE = {
    MISSING: ("the file is missing", "restore it, or plan without it with {overwrite}"),
    "dead_link": (
        "the link is dead ({cause})",
        "remove it from the list, or repeat the call once it works",
    ),
    "link_loop": ("it is a loop of symbolic links", "remove it"),
    "folder": ("it is a folder", "pass the images in it"),
    "special_file": ("it is a pipe, socket or device, not a file", "remove it"),
    "broken_link": ("it is a link to something that is not in the archive", "pack the file itself"),
    "sparse_member": ("tar stored it as a sparse file", "pack it again without --sparse"),
    "no_bytes": (
        "the row holds no picture, at most its path",
        "embed the pictures, or pass their folder as the source and the rows as {table}",
    ),
    "array_shape": (
        "an array of shape {shape} is not [height, width] or [height, width, 1 to 4 channels]",
        "move the channels to the last axis",
    ),
    "array_type": (
        "{dtype} values are not levels from 0 to 255",
        "scale them to that range, and cast them to uint8",
    ),
    "long_name": ("its name is too long for this system", "rename it"),
    "large_file": (
        "{size} is past the limit of {limit}",
        "raise {max_file_size} if that is right",
    ),
    "large_record": ("its record would take 2 GiB or more", "pass {resize}"),
    TOO_MANY_PIXELS: (
        "{width} x {height} pixels is past the limit of {limit:,}",
        "raise {max_pixels} if that is right",
    ),
    "past_tensorflow": (
        "{width} x {height} pixels is more than TensorFlow decodes",
        "pass {resize}",
    ),
    "large_target": (
        "{width} x {height} pixels is more than a record can hold or TensorFlow decodes",
        "ask for a smaller size",
    ),
    "too_long": ("{width} x {height} pixels is too long and thin to resize", _REPLACE),
    "structure": ("{finding}", ""),  # the native probe's findings end in their own advice
    "damaged_scan": ("JPEG scan is damaged ({detail})", _AGAIN),
    "undecodable": ("{format} that cannot be decoded ({detail})", _AGAIN),
    "bad_header": ("{format} that cannot be read{detail}", "save it again"),
    NO_DECODER: ("{format} needs a decoder", "pip install {package}, and it is converted"),
    "pages": ("it is a stack of pages", "save each page as a file"),
    "bands": ("it has {bands} bands", "save up to four of them as a picture"),
    "unnamed_band": (_UNNAMED_BAND, "pass {three_channels} to drop it"),
    "unnamed_alpha": (
        _UNNAMED_BAND,
        "pass {three_channels} to drop it, or {four_channels} to keep it as alpha",
    ),
    "deep": (
        "only 8 of the {bits} bits of this {format} can be decoded",
        "save it as a 16-bit PNG, or pass {as_jpeg} or {as_raw} for 8 bits",
    ),
    "no_pixels": ("the picture has no pixels", _REPLACE),
    "wide_samples": ("32-bit or signed samples have no agreed range", "save it with 8 or 16 bits"),
    "text": ("not an image but text, such as a web page or an error message", "download it again"),
    "lfs_pointer": ("not an image but a Git LFS pointer", "run `git lfs pull`"),
    "unknown_format": ("not an image in any known format (it starts with {start})", _REPLACE),
    "no_row": ("the table has no row for it", "add one"),
    "no_label": ("it has no label", "give it one"),
    "bad_sidecar": ("its .{column} file {problem}", "save it again, or remove it"),
    "no_features": ("features has no entry for it", "add one, which may be an empty dict"),
    "no_group": ("it has no group", "give it one"),
    "stated_size": (
        "its annotations state {stated} pixels, but it has {real}",
        "correct them, or use the picture that they were made on",
    ),
    "mask_size": ("its mask has {stated} pixels, but it has {real}", "give them one size"),
    "bad_mask": ("its mask cannot be used: {problem}", "replace the mask"),
    "bad_extra": ("its extra picture {name!r} cannot be used: {problem}", ""),
    "bad_objects": ("{problem}", "correct the annotations, and write the record again"),
    "no_mask": ("it has no mask under {key!r}", "write the records with masks"),
    "no_split": ("its {column!r} is blank in the table", "fill it in"),
    "not_levels": (
        "{key!r} holds {dtype} numbers from {low:g} to {high:g}, not whole ones within 0 to 255",
        "read them with Reader, and scale them as their writer meant",
    ),
    "no_picture": ("expected one picture under {key!r}, but the record has {features}", ""),
    "wrong_shape": (
        "the {size} under {key!r} are neither an image file nor uint8 pixels of shape {shape}",
        "{advice}",
    ),
    "stored": ("{reason}", ""),  # known only by the sentence that another release stored
}


class Skip(NamedTuple):
    """The reason why one image cannot be used. Its facts fit JSON if a manifest may store it."""

    code: str
    facts: dict[str, Any]

    @classmethod
    def of(cls, code: str, /, **facts: Any) -> Skip:
        return cls(code, facts)

    @property
    def is_known(self) -> bool:
        return self.code in _PROBLEM_AND_ADVICE

    def message(self, advising: bool = True, spelling: Spelling | None = None) -> str:
        problem, advice = _PROBLEM_AND_ADVICE[self.code]
        named = {name: arg(*each, spelling=spelling) for name, each in _ARGUMENTS.items()}
        template = f"{problem}; {advice}" if advice and advising else problem
        return safe_text(template.format_map(named | self.facts))

    @property
    def stored_message(self) -> str:
        """The message for a manifest, which is the same from a program and from the command."""
        return self.message(spelling=PYTHON)


class UnusableImage(Exception):
    """Carries a Skip to whoever knows which image it is, and whether to go on without it."""

    def __init__(self, code: str, /, **facts: Any) -> None:
        super().__init__(code)
        self.skip = Skip(code, facts)
