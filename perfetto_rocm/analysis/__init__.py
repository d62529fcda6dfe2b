"""Outputs that are numbers and not a timeline."""
