"""Make flags of the declared options, and read their values back."""

import argparse
from functools import partial
from typing import Any

from perfetto_rocm.options.config import OPTIONS
from perfetto_rocm.options.option import Option, Topic
from perfetto_rocm.options.resolving import presets


def option_group(parser: argparse.ArgumentParser, topic: Topic) -> argparse._ArgumentGroup:
    """Return the topic's group in `--help`, to which a command may add flags of its own."""
    groups = (group for group in parser._action_groups if group.title == topic.title)
    return next(groups, None) or parser.add_argument_group(topic.title)


def add_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add `--config` and the command's options. Topics that fewer commands have come first."""
    about = f"options from a TOML file or a preset: {', '.join(presets())}; may be repeated"
    parser.add_argument("--config", action="append", metavar="FILE|PRESET", help=about)
    options = [option for option in OPTIONS.values() if command in option.commands]
    for option in sorted(options, key=lambda option: len(option.topic.commands)):
        _add_option(option_group(parser, option.topic), option)
    parser.set_defaults(options=options)


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that flags have set, as the Python verbs take them."""
    return {
        option.key: option.type.from_flags(value) if option.type.from_flags else value
        for option in arguments.options
        if (value := getattr(arguments, option.key)) is not None
    }


def _add_option(group: argparse._ArgumentGroup, option: Option) -> None:
    action = "append" if option.type.repeats else "store"
    form: dict[str, Any] = {"action": action, "metavar": option.type.metavar}
    if not option.type.metavar:
        form = {"action": argparse.BooleanOptionalAction if option.default else "store_true"}
    if option.aliases and not option.type.repeats:
        group = group.add_mutually_exclusive_group()
    add = partial(group.add_argument, dest=option.key, default=None)
    add(*option.flags, help=option.described.replace("%", "%%"), **form)
    for alias in option.aliases:
        if alias.metavar:
            translate = alias.value.format
            add(alias.flag, help=alias.help, action=action, metavar=alias.metavar, type=translate)
        else:
            add(alias.flag, help=alias.help, action="store_const", const=alias.value)
