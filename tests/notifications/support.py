"""Helpers that read received messages."""

import re


def list_verdicts(mail_server):
    """Return each subject's model, periods and state, such as "churn 2026-01 Red"."""
    pattern = r"(?P<model>\w+) (?P<status>\w+).*?(?: \[(?P<periods>[^[]*)\])?"
    matches = (re.fullmatch(pattern, subject) for subject in mail_server.subjects)
    return [" ".join(filter(None, match.group("model", "periods", "status"))) for match in matches]


def get_plain_text(message):
    return message.get_body(("plain",)).get_content()


def list_attachment_names(message):
    return [part.get_filename() for part in message.iter_attachments()]
