"""What a model's online measures did during a replay: its conditions, and Figure 5."""

from stream_learner.model.engine import Engine
from stream_learner.model.status import Condition
from stream_learner.replay.scoring.ranking import Figures

_SPACING = 1.1  # between points, as a ratio: even on a log axis, and few however long the stream
_MOST_STATES = 1000
_MEASURES = ("work", "fp", "fn", "promotions", "demotions", "demoting")


class History:
    def __init__(self, *, curve: bool) -> None:
        self.states: list[tuple[int, Condition]] = []
        #: Each time that a condition began, whether or not it was the most urgent.
        self.noticed: list[tuple[int, Condition]] = []
        self._standing: list[Condition] = []
        self.convergence: list[Figures] = []
        self._curve = curve
        self._start: int | None = None
        self._next_point = 1.0

    def note_state(self, engine: Engine) -> None:
        conditions = engine.conditions()
        condition, before, self._standing = (
            conditions.most_urgent,
            self._standing,
            conditions.standing,
        )
        self.noticed += [(engine.learned, each) for each in self._standing if each not in before]
        del self.noticed[:-_MOST_STATES]
        if not self.states or condition != self.states[-1][1]:
            self.states.append((engine.learned, condition))
            del self.states[:-_MOST_STATES]

    def observe(self, engine: Engine) -> None:
        self.note_state(engine)
        if self._start is None:
            self._start = engine.learned
        learned = engine.learned - self._start
        if self._curve and learned >= self._next_point:
            averages = engine.measures().averages
            self.convergence.append(
                {"learned": learned} | {key: averages[key] for key in _MEASURES}
            )
            self._next_point = learned * _SPACING
