"""What every benchmark ends with."""


def report(results):
    """Print each label, value and limit, which may be None. Return whether any is missed."""
    missed = False
    for label, value, limit in results:
        verdict = "" if limit is None else f"limit {limit:9.3f}  "
        verdict += "" if limit is None else "ok" if value <= limit else "MISSED"
        missed |= verdict.endswith("MISSED")
        print(f"{label:64} {value:9.3f}  {verdict}".rstrip())
    return missed
