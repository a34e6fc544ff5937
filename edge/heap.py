"""What we ask of glibc's allocator. With another C library these do nothing."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_LIBC = ctypes.CDLL(None)


def share_one_heap() -> None:
    """glibc would keep a piece's worth of freed frames for each thread.

    Frames come from that one heap, since mapping fresh pages for each would cost LEDs their pace.
    """
    _set({_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 8 << 20, _M_TRIM_THRESHOLD: 64 << 20})


def keep_freed_memory() -> None:
    """For a run of files: having the kernel clear new pages for each takes a third of the time."""
    _set({_M_ARENA_MAX: 1, _M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 1 << 30})


def trim_heap() -> None:
    """Give freed memory back to the kernel."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)


def _set(options: dict[int, int]) -> None:
    if mallopt := getattr(_LIBC, "mallopt", None):
        for option, value in options.items():
            mallopt(option, value)
