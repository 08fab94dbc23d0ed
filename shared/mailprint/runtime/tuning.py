"""Settings of the process that matter at a few milliseconds a message."""

import ctypes
import os
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def tune_for_images() -> None:
    """Call it before NumPy and OpenCV are imported, which is when they read their thread counts."""
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ[name] = "1"  # the services scale by processes
    sys.setswitchinterval(0.001)  # a scrape or a download must not hold a lookup up for 5 ms at a time
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # glibc would map and unmap every image-sized array, at a cost in page faults like that of the work itself.
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)
