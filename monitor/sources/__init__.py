"""Files, queries and frames, turned into typed rows."""
