handler: object

def set_numpy_handler(numpy_api: object, new_handler: object) -> object:
    """Have this thread's new arrays use a handler. Return the former one."""

def set_budget(size: int | None, folder: bytes) -> None:
    """Past `size` bytes on the heap, new blocks go to a file in `folder`. None spills nothing."""

def take_error() -> int:
    """Return the errno with which spilling last failed, or 0, and forget it."""

def spilled_bytes() -> tuple[int, int]:
    """Return the file's size now, and the most that it ever was."""

def reuse_freed_memory() -> None:
    """Otherwise glibc hands each large array back, and the next must fault its pages in again.

    This changes the whole process, so only one of our own may call it.
    """
