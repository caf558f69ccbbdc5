"""Pascal VOC XML. A box's numbers are its edges, counted from 0, so its width is `xmax - xmin`."""
