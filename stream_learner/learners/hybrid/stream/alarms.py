"""What the learner reports of the stream: a burst, a flood of repeats, or one-sided feedback."""

from typing import Any

from stream_learner.kernels.compile import inline
from stream_learner.learners.condition import DWELL


@inline
def raise_alarm(stream: Any, which: int, learned: int) -> None:
    """Like any state it lasts a while, so that a scrape or a report does not miss it."""
    stream["alarms"][which] = learned + DWELL


@inline
def averaged(share: float, value: float, documents: int) -> float:
    """The share over about that many documents, with one more. It never decays into denormals."""
    share += (value - share) / documents
    return share if share > 1e-30 else 0.0
