"""The charts of a comparison: on matplotlib axes, and in a notebook."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

import monitor
from tests.support import make_customers

# Both HTML and matplotlib's math parser would misread this text.
MARKUP = "$10k_$<b>"
BASELINE, PERIOD = (
    frame.replace({"plan": {"plus": MARKUP}}).rename(columns={"plan": MARKUP})
    for frame in (make_customers(3000, seed=1), make_customers(3000, seed=2, signal=0, shift=0.8))
)
CAMPAIGN = {"value": 300, "offer_cost": 20, "contact_cost": 1, "acceptance": "30%"}


@pytest.fixture(scope="module")
def verdict():
    return monitor.compare(BASELINE, PERIOD, score="score", outcome="churn", segments=MARKUP, campaign=CAMPAIGN)


@pytest.fixture
def axes():
    return Figure().subplots()


@pytest.mark.parametrize(
    ("chart", "title"),
    [
        ("gains", "Gains"),
        ("lift", "Cumulative lift"),
        ("ks", "KS"),
        ("event_rate", "Event rate"),
        ("roc", "ROC"),
        ("precision_recall", "Precision"),
        ("calibration", "Observed event rate"),
        ("profit", "Campaign profit"),
    ],
)
def test_plot_name_selects_its_chart(verdict, axes, chart, title):
    assert verdict.plot(chart, ax=axes) is axes
    assert axes.get_title().startswith(title)
    assert "This period" in axes.get_legend_handles_labels()[1]


def test_plot_lift_without_axes_draws_the_brute_force_lift_on_a_new_figure(verdict):
    plt.switch_backend("agg")
    axes = verdict.plot("lift")
    plt.close(axes.figure)
    (line,) = (line for line in axes.lines if line.get_label() == "This period")
    expected = PERIOD.nlargest(600, "score").churn.mean() / PERIOD.churn.mean()
    assert np.interp(0.2, *line.get_data()) == pytest.approx(expected, abs=0.005)


def test_plot_bar_charts_show_the_figures_and_keep_labels_as_text(verdict):
    drift_axes, distribution_axes = Figure().subplots(1, 2)
    verdict.plot("drift", ax=drift_axes)
    verdict.plot("distribution", column=MARKUP, ax=distribution_axes)
    drift_axes.figure.savefig(io.BytesIO(), format="svg")
    assert [bar.get_width() for bar in drift_axes.patches] == list(verdict.drift.psi)
    labels = [label.get_text() for label in distribution_axes.get_yticklabels()]
    for bars, frame in zip(distribution_axes.containers, (BASELINE, PERIOD), strict=True):
        assert bars[labels.index(MARKUP)].get_width() == pytest.approx((frame[MARKUP] == MARKUP).mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"chart": "lyft"}, "chart must be one of .*Did you mean 'lift'"),
        ({"chart": "distribution", "column": "tenur"}, "column must be .*Did you mean 'tenure'"),
        ({"column": "tenure"}, "column applies only"),
        ({"ax": [1, 2]}, "ax must be"),
    ],
)
def test_plot_invalid_argument_is_named(verdict, arguments, message):
    figure_numbers = plt.get_fignums()
    with pytest.raises(monitor.MonitorError, match=message):
        verdict.plot(**arguments)
    assert plt.get_fignums() == figure_numbers


def test_plot_period_without_outcomes_has_only_drift_charts(axes):
    verdict = monitor.compare(BASELINE, PERIOD.drop(columns="churn"), score="score", outcome="churn")
    assert verdict.plot("distribution", ax=axes).patches
    with pytest.raises(monitor.MonitorError, match="needs the period's outcomes"):
        verdict.plot("lift")


def test_display_has_charts_scoped_styles_and_escaped_text(verdict):
    display = verdict._repr_html_()
    assert display.count('<svg class="chart"') == 3
    (style,) = re.findall(r"<style>(.*?)</style>", display, re.DOTALL)
    selectors = re.findall(r"([^{}]+)\{", re.sub(r"\(.*?\)", "", style))
    assert selectors
    assert all(re.fullmatch(r"\s*(div)?\.stability-monitor [^,]*", selector) for selector in selectors)
    assert MARKUP not in display
    assert "$10k_$&lt;b&gt;" in display
