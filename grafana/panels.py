"""The three kinds of panel that the dashboard uses, with their common look."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

from grafana.queries import scoped

SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
SCOPE = 'job=~"$job",instance=~"$instance"'

# The colour below the first threshold, then each threshold with the colour from there up.
Steps = Sequence[tuple[float | None, str]]
# The text and the colour that stand for 0, 1, 2 and so on.
Words = Sequence[tuple[str, str]]
AnyPanel = TypeVar("AnyPanel", stat.Panel, statetimeline.Panel, timeseries.Panel)

NEUTRAL: Steps = [(None, "blue")]
# What a verdict's query gives when there is no series. Grafana's own "No data" takes the colour
# of the lowest step, which may be green.
GONE = -1


def red_above(value: float) -> Steps:
    return [(None, "green"), (value, "red")]


def red_below(value: float) -> Steps:
    return [(None, "red"), (value, "green")]


def graph(
    title: str,
    good: str,
    queries: Mapping[str, str],
    unit: str = "short",
    *,
    width: int = 8,
    log: bool = False,
    steps: Steps | None = None,
    empty: str = "No data",
) -> timeseries.Panel:
    """Lines over time. `queries` maps a legend to its query; `good` says what good looks like."""
    legends = {f"{legend} {{{{instance}}}}".strip(): query for legend, query in queries.items()}
    panel = (
        _common(timeseries.Panel(), title, good, legends, unit)
        .span(width)
        .height(8)
        .no_value(empty)
        .line_width(2)
        .show_points(style.VisibilityMode.NEVER)
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
    )
    if log:
        scale = common.ScaleDistributionConfig().type(style.ScaleDistribution.LOG).log(10)
        panel.scale_distribution(scale)
    else:
        panel.axis_soft_min(0)
    if steps:
        dashed = common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_thresholds(steps)).thresholds_style(dashed)
        # The axis fits the values, which on a good day would leave the line out of view.
        panel.axis_soft_max(round(1.1 * max(value or 0 for value, _ in steps), 2))
    return panel


def figure(
    title: str, good: str, query: str, unit: str = "none", steps: Steps = NEUTRAL, words: Words = ()
) -> stat.Panel:
    """One large value as it is now, so that a daemon that has gone shows no stale verdict."""
    mappings = _mappings(words)
    if words or steps != NEUTRAL:
        query = f"({query}) or on () vector({GONE})"
        mappings += _mappings([("no data", "red")], first=GONE)
    return (
        _common(stat.Panel(), title, good, {"{{instance}}": query}, unit, instant=True)
        .span(4)
        .height(4)
        .thresholds(_thresholds(steps))
        .color_scheme(FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .mappings(mappings)
        .color_mode(style.BigValueColorMode.BACKGROUND)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def timeline(
    title: str, good: str, queries: Mapping[str, str], words: Words, width: int = 8
) -> statetimeline.Panel:
    return (
        _common(statetimeline.Panel(), title, good, queries, "none")
        .span(width)
        .height(8)
        .color_scheme(FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text"))
        .mappings(_mappings(words))
        .merge_values(True)
    )


def _common(
    panel: AnyPanel,
    title: str,
    good: str,
    queries: Mapping[str, str],
    unit: str,
    instant: bool = False,
) -> AnyPanel:
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        target = prometheus.Dataquery().expr(scoped(query, SCOPE)).legend_format(legend)
        target.ref_id(letter).datasource(SOURCE)
        panel.with_target(target.instant() if instant else target.range())
    return panel.title(title).description(good).unit(unit).datasource(SOURCE)


def _thresholds(steps: Steps) -> ThresholdsConfig:
    listed = [model.Threshold(value, colour) for value, colour in steps]
    return ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(listed)


def _mappings(words: Words, first: int = 0) -> list[model.ValueMapping]:
    options = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=value - GONE)
        for value, (text, colour) in enumerate(words, first)
    }
    return [model.ValueMap(options)] if options else []
