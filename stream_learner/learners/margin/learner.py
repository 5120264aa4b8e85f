import numpy as np

from stream_learner.kernels.compile import Array
from stream_learner.learners.frame import Frame
from stream_learner.learners.margin import kernel
from stream_learner.learners.margin.kernel import EDGE, MarginScratch, MarginState
from stream_learner.learners.margin.settings import MarginSettings
from stream_learner.learners.protocol import (
    Constant,
    Counts,
    Fixed,
    Learner,
    Links,
    Part,
    Table,
    all_cells,
    cells_with_key,
)


class MarginLearner(Learner[MarginSettings, MarginState]):
    version = 2
    state_type = MarginState
    leading_measures = ("fn", "work", "promotions", "index_edges")
    most_accepted = 1
    # An update adds two edges to a row at most, so the default rows stay under 2 / 300.
    thrashing = (0.04, 0.025)
    thrashing_advice = "raise --prune-to and --prune-above, in a new model"

    def parts(self) -> dict[str, Part]:
        return {
            "index": Table("features", "labels", EDGE),
            "generator": Fixed(np.array([self.settings.seed], np.uint64)),
            "margin": Constant(self.settings.margin),
            "prune_above": Constant(self.settings.prune_above),
            "prune_to": Constant(self.settings.prune_to),
        }

    def scratch(self, labels: int, terms: int) -> MarginScratch:
        return MarginScratch(
            places=np.zeros(labels, np.uint32),
            candidates=np.empty(labels, np.int32),
            scores=np.empty(labels, np.float32),
            keys=np.empty(labels, np.int64),
        )

    def run(
        self, state: MarginState, scratch: MarginScratch, frame: Frame, start: int, stop: int
    ) -> int:
        return kernel.run(state, scratch, frame, start, stop)

    def links(self, state: MarginState, counts: Counts) -> Links:
        features, edges = all_cells(state.index, counts.features)
        return Links(features, edges["key"], edges["weight"])

    def contributions(
        self, state: MarginState, features: Array, values: Array, label: int
    ) -> Array:
        weights: Array = cells_with_key(state.index, features, label)["weight"]
        return weights * values
