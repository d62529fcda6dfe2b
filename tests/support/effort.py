"""The longest tests do less, unless PERFETTO_ROCM_THOROUGH is set."""

import os

IS_THOROUGH = bool(os.environ.get("PERFETTO_ROCM_THOROUGH"))
