"""What earlier releases stored, rewritten into today's format. A released step is never edited."""
