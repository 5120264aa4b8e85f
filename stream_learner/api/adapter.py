"""What the classifiers for scikit-learn and River share: labels that come apart from a document."""

from collections.abc import Mapping

from stream_learner.api.model import Model
from stream_learner.errors import UsageError
from stream_learner.learners.registry import DEFAULT_LEARNER, learner_class
from stream_learner.settings.input import LABEL_DOUBTS, InputSettings

#: The key under which `y` joins its document. No label in `x` itself is ever read.
LABELS = "$labels"

_FIXED: dict[str, object] = {
    "labels_field": LABELS,
    "label_columns": (),
    "label_separator": "none",
    "split_labels": False,
    "accept_field": "none",
    "reject_field": "none",
    "where": None,
    "empty_labels": "none",
    "missing_label": (),
}
_RANKED = 100  # by default more than the model judges, so that every score is seen


def new_model(settings: Mapping[str, object]) -> Model:
    if fixed := sorted(_FIXED.keys() & settings.keys()):
        raise UsageError(f"{fixed[0]} cannot be set here, as every x is learned with its y")
    # The classes are the caller's, and must come back as they were given.
    as_is = InputSettings.checked(as_is=settings.get("as_is", ())).taking(*LABEL_DOUBTS, "spelling")
    defaults = {"top_k": _RANKED, "features_field": "features"}
    return Model(**{**defaults, **settings, **_FIXED, "as_is": as_is.as_is})


def gives_probabilities(settings: Mapping[str, object]) -> bool:
    return learner_class(str(settings.get("learner", DEFAULT_LEARNER))).probabilities


def text_message(text: str, settings: Mapping[str, object]) -> dict[str, object]:
    field = settings.get("text_field", "text")
    return {str(field[0] if isinstance(field, list | tuple) else field): text}
