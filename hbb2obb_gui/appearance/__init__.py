"""Judge boxes by their pixels. docs/appearance.md has the method."""
