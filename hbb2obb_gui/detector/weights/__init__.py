"""Find or download a model's weights."""
