"""Renumber a dataset's classes: take a census, plan from it, apply the plan."""
