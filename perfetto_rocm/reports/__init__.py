"""Reports for people and for other programs, all made from the JSON of a summary or a diff."""
