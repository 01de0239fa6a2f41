"""What a worker's libraries are told through its environment, before they load."""

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VIPS_CONCURRENCY",
)


def worker_environment(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads)) | {
        # Threads that spin while they wait would take the cores from those that have work.
        "OMP_WAIT_POLICY": "PASSIVE",
        # glibc would hand each large array back to the system, and fault it in again for the next.
        "MALLOC_MMAP_THRESHOLD_": str(64 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    }
