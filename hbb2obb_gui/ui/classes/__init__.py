"""The class editor, the class-map editor and the remap dialog."""
