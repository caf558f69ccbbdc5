"""Import, export and merge: each reads with one format, and writes a new dataset with another."""
