"""The one gradient step, for edges, emphasis, fields and networks alike.

It is AdaGrad with two changes that keep a parameter healthy however old it gets. Its sum of squared
gradients leaks, so its rate never falls to nothing. And each step pulls it towards zero in
proportion to the step's size, so it can approach its limit but never pass it.
"""

from typing import Any, NamedTuple

import numpy as np

from stream_learner.kernels.compile import inline
from stream_learner.kernels.maths import f32

#: A sum of squares is never zero or denormal, so its sign is free for another use.
LEAST_SQUARES = f32(1e-12)


class Rule(NamedTuple):
    rate: np.float32
    prior: np.float32  # added to the sum of squares, which shortens the first steps
    kept: np.float32  # the share of that sum that each step keeps
    pull: np.float32  # 1 / the limit


def rule(rate: float, prior: float, memory: float, limit: float) -> Rule:
    """The sum of squares is of about `memory` last steps."""
    return Rule(f32(rate), f32(prior), f32(1 - 1 / memory), f32(1 / limit))


@inline
def descend(value: Any, squares: Any, gradient: Any, rule: Rule, pace: Any) -> tuple[Any, Any]:
    """The new value and sum of squares."""
    squares = squares * rule.kept + (gradient * gradient + LEAST_SQUARES)
    step = pace * rule.rate * gradient / np.sqrt(squares + rule.prior)
    return value - step - abs(step) * value * rule.pull, squares
