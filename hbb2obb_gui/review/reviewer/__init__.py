"""Working through findings: the rules behind the keys and the Python API."""
