from tests.compatibility import surface


def test_nothing_public_goes_and_nothing_comes_unpinned():
    pinned, current = surface.pinned(), surface.current()
    assert pinned - current == set(), "programs rely on these"
    assert current - pinned == set(), "if they are meant: python -m tests.compatibility.surface"
