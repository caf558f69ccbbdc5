"""Every image's counts and ranked findings."""
