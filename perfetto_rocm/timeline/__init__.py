"""Write captures as a Perfetto trace. docs/trace.md states what the result promises."""
