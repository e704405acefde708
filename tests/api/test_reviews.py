"""Validation of the text that a review records."""

import pytest

from monitor.api.reviews import record_acknowledgement
from monitor.errors import UsageError


@pytest.mark.parametrize("argument", ["by", "why"])
def test_record_acknowledgement_undecodable_argument_raises_usage_error(argument):
    arguments = {"by": "Risk", "why": "Retraining", argument: b"M\xfcller".decode(errors="surrogateescape")}
    with pytest.raises(UsageError, match=f"{argument} is not valid Unicode at index 1"):
        record_acknowledgement(None, [], 1, **arguments)
