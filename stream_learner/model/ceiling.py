"""The memory ceiling that a stored model goes on with, in `run`, `replay` and `Model` alike."""

import math
from collections.abc import Mapping

from stream_learner.amounts import size_in_words
from stream_learner.errors import UsageError
from stream_learner.model.engine import Engine
from stream_learner.model.memory import EVICT_TO
from stream_learner.settings.container import default_max_memory, most_max_memory
from stream_learner.settings.model import ModelSettings

#: A ceiling that would leave less than this share of a model is refused. An ordinary eviction
#: leaves EVICT_TO of it.
LEAST_KEPT = 0.7
_MIB = 2**20


def with_ceiling(engine: Engine, given: Mapping[str, object]) -> dict[str, object]:
    """The user's settings, with a ceiling if neither they nor the model have one that holds here.

    That is the default, unless the model is larger already: no part of it goes unasked.
    """
    stored = engine.settings.max_memory or math.inf
    if "max_memory" in given or stored <= most_max_memory():
        return dict(given)
    whole = math.ceil(engine.sizes().memory_bytes / EVICT_TO / _MIB) * _MIB
    return {**given, "max_memory": min(stored, max(default_max_memory(), whole))}


def refuse_large_loss(
    filled: int, given: Mapping[str, object], consent: str = "--accept-data-loss"
) -> None:
    """`filled` is the ceiling that the model would just fill."""
    ceiling = ModelSettings.checked(learner="", max_memory=given.get("max_memory")).max_memory
    if ceiling and (kept := EVICT_TO * ceiling / max(filled, 1)) < LEAST_KEPT:
        raise UsageError(
            f"--max-memory {size_in_words(ceiling)} would evict about {1 - kept:.0%} of the model: "
            f"give it {math.ceil(filled / _MIB)}MiB or more, or pass {consent} to shrink the model"
        )


def go_on_with(
    engine: Engine,
    given: Mapping[str, object],
    accept_loss: bool,
    consent: str = "--accept-data-loss",
) -> None:
    """Give a stored model the user's settings, and a ceiling."""
    if not accept_loss:
        refuse_large_loss(engine.sizes().memory_bytes, given, consent)
    engine.reconfigure(with_ceiling(engine, given))
