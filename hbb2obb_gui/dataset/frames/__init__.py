"""Which images are the frames of a video, and how its camera moves."""
