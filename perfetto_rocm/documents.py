"""Read the small TOML, YAML and JSON files that people edit."""

from typing import Any

from perfetto_rocm.errors import UsageError

LARGEST_FILE = 16 << 20
DEEPEST_YAML = 100  # libyaml recurses, and would overflow its stack.


def read_text(path: str, largest: int = LARGEST_FILE) -> str:
    try:
        with open(path, "rb") as file:
            raw = file.read(largest + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(raw) > largest:
        raise UsageError(
            f"{path} is over {largest >> 20} MiB, too large for its kind. Name another."
        )
    # Windows editors write UTF-16 or a legacy code page. Only paths mind, and `values.path` checks.
    encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return raw.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: str, example: str, largest: int = LARGEST_FILE) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path, largest))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write lines such as: {example}"
        ) from None


def read_yaml(path: str) -> Any:
    """Or JSON, if it is named so."""
    import json

    import yaml

    text, loader, depth = read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
    try:
        if path.lower().endswith(".json"):
            return json.loads(text)
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST_YAML:
                raise ValueError(f"it nests more than {DEEPEST_YAML} deep")
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:200]
        raise UsageError(f"{path} is malformed: {cause}. Correct it, or restore it.") from None
