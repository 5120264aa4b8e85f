"""PromQL that compares a shadow with its learner.

Their moving averages have different pasts. The growth of their sums over one window comes from the
same examples, as long as the shadow keeps up.
"""

from grafana import thresholds as limit

_WINDOW = f"[{limit.SHADOW_WINDOW}]"
_KEEPING_UP = f"max_over_time(@replica_staleness_seconds{_WINDOW}) < {limit.SHADOW_SECONDS}"
# Both have the label `of`, with the learner's name.
_SHADOWS = f"(@shadow_info and on (instance) {_KEEPING_UP})"
_LEARNERS = (
    '(label_replace(@build_info{role="learner"}, "of", "$1", "name", "(.*)")'
    " and on (of) @shadow_info)"
)


def _growth(counter: str) -> str:
    return f"rate(@{counter}_total{_WINDOW})"


P_AT_1 = f"{_growth('p_at_1')} / {_growth('scored_documents')}"
F1 = f"2 * {_growth('accepted_true')} / ({_growth('accepted')} + {_growth('true')})"


def _measured(measure: str, who: str) -> str:
    return f"max by (instance, of) (({measure}) * on (instance) group_left (of) {who})"


def both(measure: str) -> str:
    return f"{_measured(measure, _SHADOWS)} or {_measured(measure, _LEARNERS)}"


def lead(measure: str) -> str:
    learners = f"max by (of) ({_measured(measure, _LEARNERS)})"
    return f"{_measured(measure, _SHADOWS)} - on (of) group_left {learners}"
