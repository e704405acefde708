import pandas as pd
import pytest

from monitor.sources.vectors import are_containers, parse_elements
from tests.sources.support import get_read_error, make_frame_source, read_rows

NOTATIONS = [
    "[0.75,0.25]",
    "[0.75 0.25 ]",
    "DenseVector([7.5E-1, 2.5e-01])",
    "{'type': 1, 'size': NULL, 'indices': NULL, 'values': [0.75, 0.25]}",
    "[{'label': 1, 'prob': 0.25}\n {'label': 0, 'prob': 0.75}]",
    '{\n  "probs": [{\n    "label": "0",\n    "prob": "0.75"\n  }, {\n    "label": "1",\n    "prob": "0.25"\n  }]\n}',
    '[{"prob":"0.75","label":"0"},{"prob":"0.25","label":"1"}]',
    "[{1, 0.25}, {0, 0.75}]",
    "{0=0.75, 1=0.25}",
    "{1 -> 0.25, 0 -> 0.75}",
]


def make_source(values):
    return make_frame_source(pd.DataFrame({"id": range(len(values)), "p": values}))


def read_scores(values, **settings):
    return [row[1] for row in read_rows(make_source(values), **settings)]


@pytest.mark.parametrize("text", NOTATIONS)
def test_parse_elements_each_notation_gives_the_probabilities(text):
    assert parse_elements(text) == {"0": 0.75, "1": 0.25}
    assert are_containers([text, "NA"])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"score": "p[0]"}, 0.75), ({"score": "p"}, 0.25), ({"score": "p", "event": "0"}, 0.75)],
)
def test_read_source_vector_score_gives_the_named_or_event_element(settings, expected):
    assert read_scores([None, "NA", *NOTATIONS], **settings) == [None, None] + [expected] * len(NOTATIONS)


def test_read_source_probability_of_one_is_not_taken_for_a_label():
    assert read_scores(['[{"prob": 1.0, "label": 0}, {"prob": 0.0, "label": 1}]'], score="p") == [0]


def test_read_source_label_is_matched_whole_and_literally():
    values = ["[{'label': not >50K (a), 'prob': 0.75}, {'label': >50K (a), 'prob': 0.25}]"]
    assert read_scores(values, score="p", event=">50k (a)") == [0.25]


@pytest.mark.parametrize("text", ["(2,[0,1],[0.75,0.25])", "[0.75]", "0.25", "[{'label': 10, 'prob': 0.25}]"])
def test_read_source_value_without_the_element_is_rejected(tmp_path, text):
    pd.DataFrame({"id": [1, 2], "p": ["[0.5,0.5]", text]}).to_csv(tmp_path / "data.csv", index=False)
    assert "column 'p[1]': a value is not a number" in str(get_read_error(tmp_path / "data.csv", score="p[1]"))


@pytest.mark.parametrize("text", ["[10, 20]", "(10, 20]", "[18-25]", "[missing]", "0.5"])
def test_are_containers_interval_or_label_is_false(text):
    assert not are_containers([text])
