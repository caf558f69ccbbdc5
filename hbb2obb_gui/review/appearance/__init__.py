"""Judge boxes by their pixels. docs/measurements.md has the method."""
