"""Learn a detector from the labels under review, so that no image is judged by a model that saw it."""
