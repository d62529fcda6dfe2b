"""Read SQLite files into columns, without ever changing them or the folder they are in."""
