"""A small dataset whose first image has every kind of finding."""

A_LINES = [
    "0 50 50 40 40\n",  # matched
    "0 150 50 40 40\n",  # conflict
    "0 250 50 40 40\n",  # misplaced
    "1 50 150 40 40\n",  # matched, and
    "1 51 150 40 40\n",  # its duplicate
    "2 150 150 40 40\n",  # missed
]
A = "".join(A_LINES)
B = "0 100 100 60 60\n"
DATASET = {
    "images/a.png": None,
    "images/b.png": None,
    "images/c.png": None,
    "classes.txt": "car\nbus\ntruck\n",
    "labels_hbb/a.txt": A,
    "labels_hbb/b.txt": B,
    "predictions/a.txt": "0 50 50 40 40 0.9\n1 150 50 40 40 0.8\n0 268 50 40 40 0.85\n1 50 150 40 40 0.9\n"
    "0 250 250 40 40 0.95\n2 350 250 40 40 0.4\n",
    "predictions/b.txt": "0 100 100 60 60 0.9\n1 300 200 50 50 0.7\n",
    "predictions/c.txt": "0 200 150 80 60 0.6\n",
}
