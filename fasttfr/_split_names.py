"""The splits that the names of files and folders speak of, where nothing declares them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Sequence

from ._errors import DatasetError
from ._file_names import without_codec
from ._messages import arg, listed
from ._series import INDEX_OF_TOTAL

_KINDS = {  # the words that name one split
    "train": ("train", "training"),
    "val": ("val", "valid", "validate", "validation"),
    "test": ("test", "testing"),
    "eval": ("eval", "evaluation"),
    "dev": ("dev",),
    "holdout": ("holdout",),
}
_WORDS = {word: kind for kind, words in _KINDS.items() for word in words}
SPLIT_WORD = "|".join(sorted(_WORDS, key=lambda word: (-len(word), word)))

_WORD = re.compile(SPLIT_WORD)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_SPLIT_TOKEN = re.compile(rf"(pre|mini)?({SPLIT_WORD})+\d*")
_ONLY_A_SPLIT = re.compile(rf"(?:(?:pre|mini)?(?:{SPLIT_WORD})[-_]?)+(?:(?:19|20)\d\d)?", re.I)
_TOKEN = re.compile(r"[^\W\d_]+\d*|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_EXTENSION = re.compile(r"\.(tfrecords?|tfrec|tfr|records?)(?![a-z])", re.I)
_HASH = re.compile(
    r"(?<![^\W_])((?=\d*[a-f])[0-9a-f]{8,}|\d{8}(?=-\w{4}-))"
    r"((-[0-9a-f]{4}){3}-[0-9a-f]{12})?(?![^\W_])"
)
_YEAR_FIRST = re.compile(r"\D*(19|20)\d\d(?!\d)")
_NUMBER = re.compile(r"\d+")
_SHORT_SUFFIX = re.compile(
    rf"(?P<start>.*(?:{SPLIT_WORD}))(?P<suffix>[-_]?[\w-]{{1,2}})(?=\.|$)", re.I
)
_COUNTING_SUFFIX = re.compile(r"[-_]?\d+|\d\w")

Stem = tuple[str, ...]  # the words that the files of one set share


def _tokens(text: str) -> Stem:
    return tuple(_TOKEN.findall(_CAMEL_HUMP.sub("_", text).lower()))


def counted_with_letters(names: Iterable[str]) -> dict[str, str]:
    """Finds names whose shards are counted with letters, as train_a beside train_9 is.

    It maps each to the same name with 0 in the place of its counter.
    """
    groups: dict[tuple[str, int], list[re.Match[str]]] = {}
    for match in filter(None, map(_SHORT_SUFFIX.match, names)):
        groups.setdefault((match["start"], len(match["suffix"])), []).append(match)
    return {
        match.string: f"{match['start']}0{match.string[match.end() :]}"
        for group in groups.values()
        if any(_COUNTING_SUFFIX.fullmatch(match["suffix"]) for match in group)
        and not all(match["suffix"].lstrip("-_").isdigit() for match in group)
        for match in group
    }


def without_hashes(name: str) -> tuple[str, tuple[str, ...]]:
    """Takes the hashes and UUIDs out of a name, and gives the rest and them."""
    return _HASH.sub("", name), tuple(match[0] for match in _HASH.finditer(name))


def stems_of(names: Collection[str]) -> dict[str, Stem]:
    """Gives the words of each file's name, without its extension and its shard number.

    Any number counts as a shard's, unless the name has "-of-" for that, or it is a year in all the
    names that are otherwise alike.
    """
    lettered = counted_with_letters(names)
    plain = {
        name: _HASH.sub("", _EXTENSION.sub("_", without_codec(lettered.get(name, name))))
        for name in names
    }
    counting = {_NUMBER.sub("", text) for text in plain.values() if not _YEAR_FIRST.match(text)}
    stems = {}
    for name, text in plain.items():
        if INDEX_OF_TOTAL.search(text):
            text = INDEX_OF_TOTAL.sub("_", text)
        else:
            year = None if _NUMBER.sub("", text) in counting else _YEAR_FIRST.match(text)
            kept = year.end() if year else 0
            text = text[:kept] + _NUMBER.sub("_", text[kept:])
        stems[name] = _tokens(text)
    return stems


def _split_words(tokens: Stem) -> list[str]:
    """Picks out the split words. Adjacent ones are joined, as in "test_dev"."""
    runs = itertools.groupby(tokens, is_split_word)
    return ["_".join(run) for is_split, run in runs if is_split]


def shared_length(stems: Iterable[Sequence[str]]) -> int:
    """Counts the words that all the stems start with."""
    places = zip(*stems, strict=False)
    return len(list(itertools.takewhile(lambda words: len(set(words)) == 1, places)))


def _differences(stems: Collection[Stem]) -> dict[Stem, Stem]:
    """Takes off the words that all the stems start or end with, but leaves each at least one."""
    spare = max(min(map(len, stems), default=0) - 1, 0) if len(stems) > 1 else 0
    start = min(shared_length(stems), spare)
    end = min(shared_length([stem[::-1] for stem in stems]), spare - start)
    return {stem: stem[start : len(stem) - end] for stem in stems}


def _without_dataset_names(stems: Collection[Stem]) -> dict[Stem, Stem]:
    """Takes off a start that several stems share before different split words.

    That start is the dataset's name, even if it has a split word itself, as in train_delays_test
    beside train_delays_val.
    """
    by_first: dict[Stem, list[Stem]] = {}
    for stem in stems:
        by_first.setdefault(stem[:1], []).append(stem)
    rests: dict[Stem, Stem] = {}
    for group in by_first.values():
        start = shared_length(group)
        rivals = {words[0] for stem in group if (words := _split_words(stem[start:]))}
        named = len(rivals) > 1 and not all(map(is_split_word, group[0][:start]))
        rests |= {stem: stem[start:] if named else stem for stem in group}
    return rests


def _glued_words(stems: Iterable[Stem]) -> dict[Stem, str]:
    """Finds split words inside longer ones, where names differ in nothing else: mytrain, mytest."""
    by_rest: dict[tuple[str, str], dict[Stem, str]] = {}
    for stem in stems:
        if match := re.search(SPLIT_WORD, "_".join(stem)):
            rest = (match.string[: match.start()], match.string[match.end() :])
            by_rest.setdefault(rest, {})[stem] = match[0]
    rivals = (words for words in by_rest.values() if len(set(words.values())) > 1)
    return {stem: word for words in rivals for stem, word in words.items()}


def _splits_of(stems: Collection[Stem]) -> dict[Stem, str]:
    """Gives each stem's split, from the words in which the stems differ, or "" if it has none."""
    own = _differences(stems)
    rests = _without_dataset_names(set(own.values()))
    splits = {}
    for stem in stems:
        words = _split_words(rests[own[stem]])
        # A name that speaks of two splits is a set of its own.
        splits[stem] = "_".join(own[stem] if len(words) > 1 else words)
    splits |= _glued_words(stem for stem in stems if not splits[stem])
    if len(stems) == 1 or not any(splits.values()):
        # The last split word counts, since an earlier one may be part of the dataset's name.
        return {stem: ["", *_split_words(stem)][-1] for stem in stems}
    # Beside a plain "train", "train_extra" is a set of its own.
    plain = {split for stem, split in splits.items() if own[stem] == _tokens(split) and split}
    return {
        stem: "_".join(own[stem]) if split in plain else split for stem, split in splits.items()
    }


def splits_of_files(names: Iterable[str]) -> dict[str, str]:
    """Gives the split of each file of one folder, or "" if its name has none."""
    stems = stems_of(list(names))
    splits = _splits_of(set(stems.values()))
    return {name: splits[stem] for name, stem in stems.items()}


def splits_of_folders(names: Collection[str]) -> dict[str, str]:
    """Gives the split of each subfolder, or "". Two that would share one keep their own names."""
    stems = {name: _tokens(name) for name in names}
    splits = _splits_of(set(stems.values()))
    holders: dict[str, list[str]] = {}
    for name, stem in stems.items():
        holders.setdefault(splits[stem], []).append(name)
    return {
        name: name if split and len(group) > 1 else split
        for split, group in holders.items()
        for name in group
    }


def split_kinds(name: str) -> list[str]:
    """Gives the splits that a name speaks of, each in one spelling: valid2017 gives ["val"]."""
    starts = filter(None, map(_SPLIT_TOKEN.match, _tokens(name)))
    return [_WORDS[word] for start in starts for word in _WORD.findall(start[0])]


def are_one_split(first: str, second: str) -> bool:
    """Is true of valid and val, and of train and train2017, but not of two different years."""
    years = {*_YEAR.findall(first), *_YEAR.findall(second)}
    return split_kinds(first) == split_kinds(second) and len(years) < 2


def same_split(split: str, others: Collection[str]) -> str | None:
    """Gives the one of the `others` that means this split, or None unless exactly one does."""
    if split in others:
        return split
    alike = [other for other in others if are_one_split(other, split)]
    return alike[0] if len(alike) == 1 else None


def stored_spelling(split: str, in_source: str, stored: Collection[str]) -> str:
    """Gives the name under which an output has this split already, or else `split` itself.

    That is another word for it, as valid is for val, or the name that it has `in_source`.
    """
    if split in stored or not (kind := _WORDS.get(split.lower())):
        return split
    if in_source in stored and are_one_split(split, in_source):
        return in_source
    return min((name for name in stored if _WORDS.get(name.lower()) == kind), default=split)


def is_train(split: str) -> bool:
    return split_kinds(split)[:1] == ["train"]


def is_test(split: str) -> bool:
    """Tells a test set, which is the only split that usually comes without labels."""
    return split_kinds(split)[:1] == ["test"]


def may_mix(split: object) -> bool:
    """Tells whether a call's `split` allows it to mix the splits of its source.

    Fractions do, and so does a name such as "all". Whoever passes "train" means that split alone.
    """
    return split is not None and not (isinstance(split, str) and is_only_a_split(split))


def mixing_argument(name: str = "train") -> str:
    """Spells the argument that puts all of a source's splits into one of this name."""
    return arg("split", {name: 1.0})


def check_one_split(root: object, names: Iterable[str]) -> None:
    """Refuses files of several splits, for a call that may not mix them.

    The names are paths below `root`.
    """
    splits = splits_of_files(names)
    if len(set(splits.values())) < 2:
        return
    named = sorted(set(filter(None, splits.values())))
    other = min((name for name, split in splits.items() if not split), default=None)
    problem = f"the files in {str(root)!r} are named like the splits {listed(named)}"
    problem += "" if other is None else f", beside others such as {other!r}"
    raise DatasetError(
        f"{problem}, which should not be mixed. Write each with its own call, with a glob for its "
        f"files and {arg('split')}; or to mix them, pass {mixing_argument()}"
    )


def check_is_for_train(names: Iterable[str]) -> None:
    """Refuses a source named like another split, for a call that would change "train" by default.

    The names are those of the source's files, or of the folders that hold all of them.
    """
    for name in names:
        is_split = "." in name or is_only_a_split(name)
        split = splits_of_files([name])[name] if is_split else ""
        if split and not is_train(split):
            raise DatasetError(
                f"{name!r} is named like the split {split!r}, but would be written to 'train', "
                "which may hold other data; pass "
                f"{arg('split', split)}, or {arg('split', 'train')} if that is meant"
            )


def is_only_a_split(name: str) -> bool:
    """Is true of val, test-dev and train2017. "bullet train" and test1 might be classes."""
    return _ONLY_A_SPLIT.fullmatch(name) is not None


def is_split_word(text: str) -> bool:
    return _SPLIT_TOKEN.fullmatch(text.lower()) is not None


def has_split_word(name: str) -> bool:
    return any(map(is_split_word, _tokens(name)))


def answers_to(wanted: str, split: str, file_name: str) -> bool:
    """Tells whether a reader's `wanted` name, which no split has exactly, means this file."""
    if kind := _WORDS.get(wanted.lower()):
        words = _split_words(_tokens(split.rpartition("/")[2]))
        return any(_WORDS.get(word.rstrip("0123456789")) == kind for word in words)
    return re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", file_name, re.I) is not None
