from collections.abc import Collection, Sequence

class Packing:
    def __init__(
        self,
        capacities: Sequence[int],
        blocks: Sequence[int],
        sides: Sequence[int],
        groups: Sequence[Collection[int]],
        weights: Sequence[int],
        required: Sequence[bool],
        passes: Sequence[Collection[int]],
    ) -> None:
        """Blocks and events are numbered from 0. `blocks` and `sides` have an entry for each event.

        Sides 1 and 2 may not share a pass. Each group must fit one. `passes` is the state to start
        from, which must hold every event and keep the capacities.
        """

    def anneal(self, steps: int, hot: float, cold: float) -> list[list[int]] | None:
        """The passes with the most weight of whole groups, among those with all that are required.

        It stops once all are whole. The same calls give the same result.
        """
