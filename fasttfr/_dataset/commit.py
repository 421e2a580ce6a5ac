"""Commits the splits of one call in one step, and carries out a commit that is stored."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from .._storage.lock import SplitLock
from .manifest import Commit, Manifest
from .split import COMMIT_FILE, Split
from .store import SplitStore

if TYPE_CHECKING:
    from .transaction import SplitTransaction


class Ending(NamedTuple):
    """A claimed split whose shards have been collected. The call wrote or kept the `own` ones."""

    transaction: SplitTransaction
    commit: Commit
    own: Collection[int]


def commit_together(
    endings: Sequence[Ending], workers: int, removed: Mapping[str, Manifest] | None = None
) -> bool:
    """Finishes all the splits, or none if a shard of another part has changed since it was
    collected. Raises if one of the own shards has.

    The `removed` splits go in the same step, unless they have been written again meanwhile.
    """
    first = endings[0].transaction

    def in_turn() -> bool:
        prepared = [
            (each, each.prepare_commit(commit, own, workers)) for each, commit, own in endings
        ]
        if any(commit is False for _, commit in prepared):
            return False
        ready = [(each, commit) for each, commit in prepared if isinstance(commit, Commit)]
        for each, commit in ready:
            each.store.sync_commit(commit)
            if not each.staged:
                each.finish_new(commit)
        if staged := [(each.store, commit) for each, commit in ready if each.staged]:
            _decide([*staged, *_removals(first.store, removed or {})])
            for each, commit in ready:
                each.confirm(commit)
        for each, _ in prepared:
            each.tidy()
        return True

    return first.lock.in_turn(in_turn)


def _removals(
    store: SplitStore, removed: Mapping[str, Manifest]
) -> Iterator[tuple[SplitStore, Commit]]:
    for stem, manifest in removed.items():
        split = Split(store.split.folder, stem)
        now = split.state(damaged_ok=True).manifest
        if now is not None and now.digest == manifest.digest:
            commit = Commit(replace(now, shards=[], shard_count=0), removes=True)
            yield store.for_split(split, store.fsync), commit


def _decide(commits: Sequence[tuple[SplitStore, Commit]]) -> None:
    """Stores the commits. All splits change with the first one's, so that is stored last."""
    (leader, decision), *others = commits
    for store, commit in others:
        following = replace(commit, leader=leader.split.stem)
        store.write_work(store.split.staging / COMMIT_FILE, following.to_bytes())
    followers = {store.split.stem: commit.manifest.digest for store, commit in others}
    decision = replace(decision, followers=followers)
    leader.write_work(leader.split.staging / COMMIT_FILE, decision.to_bytes())


def stored_commit(split: Split) -> Commit | None:
    """Returns the split's commit, or None if it has none or a damaged one."""
    return split.state(damaged_ok=True).commit if (split.staging / COMMIT_FILE).exists() else None


def carry_out_stored(store: SplitStore) -> None:
    """Carries out the commits of the store's split and of all that change with it.

    The leader's commit goes last.
    """
    if (commit := stored_commit(store.split)) is None:
        return
    folder = store.split.folder
    leader = Split(folder, commit.leader or store.split.stem)
    decision = stored_commit(leader) if commit.leader else commit
    if decision is None:
        return
    commits = [
        (split, each)
        for split in (Split(folder, stem) for stem in decision.followers)
        if (each := stored_commit(split)) and each.leader == leader.stem
    ]
    commits.append((leader, decision))
    fsync = store.fsync  # the commit may be another call's, which need not have synced anything
    if fsync is None and any(split.is_replaced_by(each.manifest) for split, each in commits):
        fsync = True
    steps = [(store.for_split(split, fsync), each) for split, each in commits]
    for own, each in steps:
        own.sync_commit(each)
    for own, each in steps:
        try:
            own.carry_out(each)
        except FileExistsError:  # a later job has carried this commit out, and then its own
            return
        own.clear(own.split.staging)


def finish_commit(split: Split, fsync: bool | None) -> None:
    """Carries out a commit that was cut short."""
    store = SplitStore(split, fsync)
    try:
        SplitLock(split.meta, split.stem).in_turn(lambda: carry_out_stored(store))
    except BaseException:
        with suppress(OSError):
            store.temporaries.remove_own()
        raise
