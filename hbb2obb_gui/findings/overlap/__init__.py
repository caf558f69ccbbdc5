"""The IoU inspector's calculation: two boxes in, figures and a verdict out."""
