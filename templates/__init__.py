"""The Jinja templates of reports, mail and new configs."""
