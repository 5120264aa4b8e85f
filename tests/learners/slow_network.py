"""The gradient step and the network of the hybrid learner's twins, in float64."""

import numpy as np


def descended(value, squares, gradient, rate, prior, limit, memory=2**14):
    squares = squares * (1 - 1 / memory) + gradient**2
    step = rate * gradient / (squares + prior) ** 0.5
    return value - step - abs(step) * value / limit, squares


class SlowNetwork:
    """Its banks lie side by side. The first line of the weights is the output's."""

    def __init__(self, start, rate):
        self.weights = self.average = np.hstack(start[0]).astype(float)
        self.squares, self.rate = np.zeros_like(self.weights), rate

    @staticmethod
    def _units(weights, inputs):
        sums = inputs @ weights[1:]
        active = (sums > 0) | (np.arange(weights.shape[1]) % 16 == 0)
        return active, sums * active

    def logits(self, inputs):
        return self._units(self.average, inputs)[1] @ self.average[0]

    def learn(self, inputs, offsets, targets, weight, clock):
        """A target of -1 is no verdict."""
        active, units = self._units(self.weights, inputs)
        scores = 1 / (1 + np.exp(-(offsets + units @ self.weights[0]).clip(-15, 15)))
        errors = weight * (scores - targets) * (targets >= 0)
        hidden = inputs.T @ (np.outer(errors, self.weights[0]) * active)
        self.weights, self.squares = descended(
            self.weights, self.squares, np.vstack([errors @ units, hidden]), self.rate, 1, 64, 5000
        )
        self.average = self.average + (self.weights - self.average) / (1 + clock / 16)
