"""Find a dataset's root, its images and their label files."""
