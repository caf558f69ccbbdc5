"""Paint the demo's scenes. Tests and the demo model's training use them too."""
