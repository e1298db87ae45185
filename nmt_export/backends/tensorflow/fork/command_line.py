"""What a fork's code sees of the command line: none of ours, and the flags given for it."""

from __future__ import annotations

import contextlib
import sys
from typing import Iterator, Sequence
from unittest import mock

from absl import flags as absl_flags  # tf.flags is a wrapper of it

from ....errors import OptionError


@contextlib.contextmanager
def hidden_arguments() -> Iterator[None]:
    """tf.flags parses sys.argv when a flag is first read, and would fail on our flags."""
    was_parsed = absl_flags.FLAGS.is_parsed()
    try:
        with mock.patch.object(sys, "argv", sys.argv[:1]):
            yield
    finally:
        if absl_flags.FLAGS.is_parsed() and not was_parsed:
            values = absl_flags.FLAGS.flag_values_dict()
            absl_flags.FLAGS.unparse_flags()  # the caller's own arguments are still to be read
            for name, value in values.items():
                absl_flags.FLAGS[name].value = value


@contextlib.contextmanager
def fork_flags(settings: Sequence[str]) -> Iterator[None]:
    """Each setting is NAME=VALUE, for a flag that the fork's modules have defined."""
    with contextlib.ExitStack() as restore:
        for setting in settings:
            name, equals, value = setting.lstrip("-").partition("=")
            if not equals or name not in absl_flags.FLAGS:
                raise OptionError(
                    f"--fork_flag={setting} sets no flag that the fork defines with tf.flags. "
                    "Write it as NAME=VALUE; a value of hparams goes in --hparams_path."
                )
            flag = absl_flags.FLAGS[name]
            restore.callback(setattr, flag, "value", flag.value)
            try:
                flag.value = flag.parser.parse(value)
            except ValueError as error:
                raise OptionError(f"--fork_flag={setting}: {error}.") from error
        yield
