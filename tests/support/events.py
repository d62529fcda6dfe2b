"""What `load` finds in captures, in a form that can be compared."""

from collections import Counter

import perfetto_rocm

ROW_NUMBERS = ("process", "row", "kernel", "launch")


def facts_of(*inputs, only=None, **scope):
    """For each table, a count of its rows. `only` maps tables to the columns to keep."""
    events, facts = perfetto_rocm.load(inputs, **scope), {}
    for name, table in vars(events).items():
        if isinstance(table, dict) and (only is None or name in only):
            columns = (
                only[name].split()
                if only
                else [entry for entry in table if entry not in ROW_NUMBERS]
            )
            facts[name] = Counter(zip(*(table[column].tolist() for column in columns), strict=True))
    return facts


def rows_of(table, *columns):
    return list(zip(*(table[name].tolist() for name in columns), strict=True))
