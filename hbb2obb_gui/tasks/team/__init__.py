"""Share a review among annotators, join their work, and count what it came to."""
