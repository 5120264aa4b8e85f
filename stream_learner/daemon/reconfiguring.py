"""The settings that a new process brings to a stored model."""

import logging

from stream_learner.model.ceiling import with_ceiling
from stream_learner.model.engine import Engine
from stream_learner.settings.base import flag

log = logging.getLogger(__name__)


def reconfigure(engine: Engine, values: dict[str, object]) -> bool:
    """Gives whether any setting changed, and logs each, with what it cost."""
    before, had = engine.settings.model_dump(), engine.sizes()
    engine.reconfigure(with_ceiling(engine, values))
    changed = {name: value for name, value in engine.settings if value != before[name]}
    for name, value in changed.items():
        log.info("Changed %s from %s to %s", flag(name), before[name], value)
    if (has := engine.sizes()).evictions > had.evictions:
        log.warning(
            "The new --max-memory left %d of %d features and %d of %d labels. "
            "To undo that, raise it and --resume an earlier snapshot",
            *(has.features, had.features, has.labels, had.labels),
        )
    return bool(changed)
