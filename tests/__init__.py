import os

# Set before NumPy is imported. The test workers fill the cores, and BLAS's idle threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
