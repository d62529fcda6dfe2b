import sqlite3
from contextlib import closing


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def select(path, query):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        return db.execute(query).fetchall()
