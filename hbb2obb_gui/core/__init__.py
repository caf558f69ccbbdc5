"""What every other package shares: boxes, geometry, messages, options, progress, files and jobs."""
