"""What a process did, whichever format recorded it: a small catalogue and columns of events."""
