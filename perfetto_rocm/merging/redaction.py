"""Take the environment and the arguments out of a row of rocpd_info_process."""

import json
import re
from contextlib import suppress
from typing import Any

from perfetto_rocm._native.commands import without_arguments
from perfetto_rocm.sources.sqlite.database import as_text
from perfetto_rocm.sources.sqlite.values import Value
from perfetto_rocm.support.ranks import RANK_VARIABLES, SIZE_VARIABLES

# Under such keys, profilers repeat both among their settings in `extdata`.
SECRET_KEY = re.compile(r"(?i)(\w*_)?(env(iron(ment)?)?|command(_?line)?|cmd(line)?|arg[sv])")


def redacted(row: dict[str, Value]) -> list[object]:
    """Return the row's values, with text as str."""
    texts = {name: as_text(value) for name, value in row.items() if isinstance(value, bytes)}
    command = texts.get("command")
    for name, text in texts.items():
        if name == "environment":
            texts[name] = _rank_variables(text)
        elif text == command:  # Schema 4 may also name the process so.
            texts[name] = without_arguments(text)
        elif name == "extdata":
            texts[name] = _without_secret_keys(text)
    return list((row | texts).values())


def _rank_variables(environment: str) -> str:
    with suppress(ValueError, RecursionError, AttributeError):
        kept = (*RANK_VARIABLES, *SIZE_VARIABLES)
        return json.dumps({k: value for k, value in json.loads(environment).items() if k in kept})
    return "{}"


def _without_secret_keys(extdata: str) -> str:
    def keep(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if not SECRET_KEY.fullmatch(key)}

    with suppress(ValueError, RecursionError):
        kept = json.loads(extdata, object_pairs_hook=keep)
        return extdata if kept == json.loads(extdata) else json.dumps(kept)
    return "{}"
