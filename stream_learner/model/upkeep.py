"""Label upkeep: retire, rename, merge, block and unblock.

Producers go on sending a label's old name for a while, so the model keeps an alias for it: the name
that it now stands for, or None if it was retired and is to be ignored.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_learner.documents.command import Command
from stream_learner.documents.document import Document, Served
from stream_learner.errors import Rejected, quoted
from stream_learner.kernels import names
from stream_learner.learners.frame import BLOCKED
from stream_learner.model import memory, vocabulary_changes
from stream_learner.model.state import State

Aliases = dict[str, str | None]


def apply(command: Command, state: State, aliases: Aliases) -> Aliases:
    """Carry out the command and give the new aliases, or raise `Rejected` with nothing changed."""
    label, target = command.label, command.target or ""
    identity = names.look_up(state.common.labels, label)
    if (successor := aliases.get(label)) is not None:
        raise Rejected("unknown_label", f"{quoted(label)} is now called {quoted(successor)}")
    if command.action == "unblock" and label in aliases:
        if identity >= 0:  # retired, and then blocked too
            _set_blocked(state, label, identity, 0)
        return {old: new for old, new in aliases.items() if old != label}
    blocked = identity >= 0 and state.entries("labels")["kind"][identity] == BLOCKED
    if command.action == "block":
        if blocked:
            raise Rejected("bad_command", f"{quoted(label)} is blocked already")
        _set_blocked(state, label, identity, BLOCKED)
        return aliases
    if identity < 0:
        raise Rejected("unknown_label", f"the model has no label {quoted(label)}")
    match command.action:
        case "unblock":
            if not blocked:
                raise Rejected("bad_command", f"{quoted(label)} is neither blocked nor retired")
            _set_blocked(state, label, identity, 0)
            return aliases
        case "retire":
            _delete(state, identity)
        case "rename":
            _rename(state, identity, target)
        case _:
            _merge(state, identity, target)
    vocabulary_changes.follow(state, label, command.target)
    inherited = {old: command.target if new == label else new for old, new in aliases.items()}
    inherited.pop(target, None)
    return inherited | {label: command.target}


def with_current_names(document: Document, aliases: Aliases) -> Document:
    if document.labels is None and document.allow is None:
        return document

    def current(labels: Sequence[str]) -> list[str]:
        names = (aliases.get(label, label) for label in labels)
        return list(dict.fromkeys(name for name in names if name is not None))

    return replace(
        document,
        labels=document.labels and current(document.labels),
        # An old name stays, for it may also be that of a group.
        allow=document.allow and [*document.allow, *current(document.allow)],
        rejected=current(document.rejected),
        served=document.served and Served(*map(current, document.served)),
    )


def _set_blocked(state: State, label: str, identity: int, kind: int) -> None:
    if identity < 0:  # blocked before it is ever seen
        identity = state.counts.labels
        state.set_names("labels", names.spliced(state.common.labels, identity, label))
    kinds = state.entries("labels")["kind"]
    kinds[identity] = kind
    state.any_blocked = bool(kinds.any())


def _rename(state: State, identity: int, target: str) -> None:
    if names.look_up(state.common.labels, target) >= 0:
        raise Rejected("label_exists", f"the model already has {quoted(target)}; merge instead")
    state.set_names("labels", names.spliced(state.common.labels, identity, target))


def _merge(state: State, source: int, name: str) -> None:
    target = names.look_up(state.common.labels, name)
    if target < 0:
        raise Rejected("unknown_label", f"the model has no label {quoted(name)}; rename instead")
    if target == source:
        raise Rejected("bad_command", f"{quoted(name)} cannot be merged into itself")
    state.learner.merge(state.own, state.counts, source, target)
    entries = state.entries("labels")
    entries["count"][target] += entries["count"][source]
    both = entries[[source, target]]
    entries["seen"][target] = both["seen"][memory.ages(state, both).argmin()]
    _delete(state, source)


def _delete(state: State, identity: int) -> None:
    state.keep({"labels": np.arange(state.counts.labels) != identity})
