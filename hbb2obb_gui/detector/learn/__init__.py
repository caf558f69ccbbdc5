"""Training one detector, in a child process."""
