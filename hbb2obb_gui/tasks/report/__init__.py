"""A dataset's counts, findings and changes, as text, JSON, CSV, HTML or PDF."""
