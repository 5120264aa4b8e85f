"""The one rule for input that is valid, and could mean two things.

Whatever finds such input calls `doubt`. A job that can still start again stops at a `Doubtful`; a
running stream dead-letters the record, as it does any that is `Rejected`. A doubt about one record
must depend only on it and on the settings, so that every process reads it alike. What only many
records can show belongs in `survey.py`.

To add a doubt, call `doubt` where the value is read, with a kind from `settings/input.py`. If
`scanner.py` could read that value, have it mark the record as unusual.
"""

from stream_learner.errors import Rejected
from stream_learner.settings.input import Doubt, InputSettings

DOUBTFUL = "doubtful"


class Doubtful(Rejected):
    """Its detail names the flags that settle it."""


def doubt(settings: InputSettings, kind: Doubt, problem: str, cure: str) -> None:
    """Raises Doubtful, unless the user has said that this kind is meant as it stands."""
    if kind not in settings.as_is:
        raise Doubtful(DOUBTFUL, f"{problem}. {cure}; or if it is right as it is, --as-is {kind}")
