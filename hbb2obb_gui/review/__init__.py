"""One image's labels and decisions, from reading to saving."""
