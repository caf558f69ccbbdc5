"""What runs a model: torch, OpenVINO or Transformers, whole or on tiles."""
