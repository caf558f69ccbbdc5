"""Commands that rewrite many files at once: remap and restore."""
