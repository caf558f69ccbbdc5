"""Share a review among annotators, and collect their work. docs/team.md has the rules.

`collect` works one image at a time. `opinions` turns each package's edits and decisions into opinions on the
objects at the split, and `changes_here` does so for the dataset's own. `rulings` merges the opinions on each
object into a label or a dispute, and `joining` writes those into the image's document.
"""
