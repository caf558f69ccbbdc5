"""The tracks of an open dataset, and the acts that span its frames."""
