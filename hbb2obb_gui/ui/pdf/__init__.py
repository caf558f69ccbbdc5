"""PDF output, which needs Qt."""
