"""The table of commands, and the keys and menus that it feeds."""
