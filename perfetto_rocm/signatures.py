"""Know a kind of file by its first bytes, without importing the code that reads it."""

SQLITE_MAGIC = b"SQLite format 3\0"


def is_sqlite_file(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
