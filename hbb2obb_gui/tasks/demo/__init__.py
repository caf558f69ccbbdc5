"""Generated drone pictures with planted label errors, for `hbb2obb-review --demo`."""
