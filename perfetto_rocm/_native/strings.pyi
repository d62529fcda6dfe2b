from perfetto_rocm.model.columns import Ints

class StringPool:
    """Distinct strings, numbered in order of arrival. String 0 is empty.

    Adding a string while another thread encodes from the pool is an error.
    """

    @property
    def repaired(self) -> int:
        """Count how many times text that was not UTF-8, or held NUL, got U+FFFD instead."""
    def __len__(self) -> int: ...
    def __getitem__(self, id: int) -> str: ...
    def intern(self, text: str | bytes) -> int: ...
    def absorb(self, source: StringPool) -> Ints:
        """Take in another pool's strings and its count of repairs, and return their ids here."""
    def intern_triples(self, first: Ints, second: Ints, third: Ints) -> Ints:
        """Intern each row as `(x,y,z)`, with `?` for ABSENT. A row of only those gives ABSENT."""
    def intern_quoted(self, source: StringPool, prefix: bytes, suffix: bytes) -> Ints:
        """Intern the text between `prefix` and `suffix` of each string of `source`, and return ids.

        ABSENT where it has another form, or that text holds a quote or a backslash.
        """
