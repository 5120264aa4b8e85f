"""Models that another version of their learner saved."""

import pytest

from stream_learner.errors import Failure, NewerRelease
from stream_learner.learners.margin.learner import MarginLearner
from stream_learner.learners.margin.settings import MarginSettings
from stream_learner.model.engine import Engine
from tests.support.examples import topical, trained


@pytest.fixture
def image():
    return trained(topical(50), learner="margin").capture()


def test_each_upgrade_step_runs_once_and_in_order(image, monkeypatch):
    steps = []

    def upgrade(self, version, arrays):
        steps.append(version)
        return {name.removeprefix("old "): array for name, array in arrays.items()}

    monkeypatch.setattr(MarginLearner, "version", 4)
    monkeypatch.setattr(MarginLearner, "upgrade", upgrade)
    image.arrays["old index.cells"] = cells = image.arrays.pop("index.cells")
    engine = Engine.restore(image)
    assert (steps, engine.version, engine.sizes().edges) == ([2, 3], "margin/4", len(cells))


def test_a_missing_setting_takes_the_value_in_effect_and_never_the_default(image, monkeypatch):
    del image.header["settings"]["max_words"]
    with pytest.raises(Failure, match="--max-words"):
        Engine.restore(image)
    monkeypatch.setattr(MarginSettings, "implied", {"max_words": 7})
    assert Engine.restore(image).settings.max_words == 7


@pytest.mark.parametrize(
    ("version", "settings", "named"),
    [("margin/9", {}, "version 9"), ("oracle/1", {}, "oracle"), ("margin/1", {"new": 1}, "'new'")],
)
def test_a_model_of_a_newer_release_says_so(image, version, settings, named):
    image.header["version"] = version
    image.header["settings"] |= settings
    with pytest.raises(NewerRelease, match=f"{named}.*upgrade"):
        Engine.restore(image)
