"""The annotator's place in a review, and the keys that act there. It needs no Qt."""
