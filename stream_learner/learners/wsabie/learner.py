"""Declares the arrays of `wsabie`. It has no index, so it has no edges and cannot thrash."""

import math

import numpy as np

from stream_learner.kernels.compile import Array
from stream_learner.learners.frame import Frame
from stream_learner.learners.protocol import Column, Constant, Counts, Fixed, Learner, Links, Part
from stream_learner.learners.wsabie import kernel
from stream_learner.learners.wsabie.kernel import LANES, WsabieScratch, WsabieState
from stream_learner.learners.wsabie.settings import WsabieSettings


class WsabieLearner(Learner[WsabieSettings, WsabieState]):
    version = 2
    state_type = WsabieState
    leading_measures = ("promotions", "work")
    thrashing = (math.inf, math.inf)
    thrashing_advice = ""

    @property
    def accept_from(self) -> float:
        """The loss only orders labels, so no score means that a label applies."""
        return math.inf

    @property
    def _shape(self) -> tuple[int, int]:
        return self.settings.dimensions // LANES, LANES

    def parts(self) -> dict[str, Part]:
        settings = self.settings
        return {
            "feature_vectors": Column("features", np.float32, self._shape),
            "label_vectors": Column("labels", np.float32, self._shape),
            "generator": Fixed(np.array([settings.seed], np.uint64)),
            "rate": Constant(np.float32(settings.embedding_rate)),
            "max_norm": Constant(np.float32(settings.max_norm)),
            "max_draws": Constant(settings.max_draws),
            "progressive": Constant(settings.progressive),
        }

    def scratch(self, labels: int, terms: int) -> WsabieScratch:
        return WsabieScratch(
            document=np.empty(self._shape, np.float32),
            gradient=np.empty(self._shape, np.float32),
            candidates=np.arange(labels, dtype=np.int32),
            scores=np.empty(labels, np.float32),
        )

    def run(
        self, state: WsabieState, scratch: WsabieScratch, frame: Frame, start: int, stop: int
    ) -> int:
        return kernel.run(state, scratch, frame, start, stop)

    def edge_count(self, state: WsabieState) -> int:
        return 0

    def out_degrees(self, state: WsabieState, counts: Counts) -> Array:
        return np.zeros(counts.features, np.int32)

    def links(self, state: WsabieState, counts: Counts) -> Links:
        return Links(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))

    def contributions(
        self, state: WsabieState, features: Array, values: Array, label: int
    ) -> Array:
        products: Array = np.tensordot(state.feature_vectors[features], state.label_vectors[label])
        return products * values
