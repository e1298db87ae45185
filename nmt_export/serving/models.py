"""The versions that are loaded, kept in step with their base directories and their config."""

from __future__ import annotations

import gc
import logging
import time
from pathlib import Path
from typing import Callable, Sequence

from ..errors import NmtExportError, OptionError, ServerError
from ..exports import repository
from . import memory
from .config import ModelConfig
from .refusal import NOT_FOUND, Refusal
from .settings import Settings
from .version import Version

log = logging.getLogger(__name__)


class Model:
    """`versions` and `ended` are replaced whole, since requests read them meanwhile."""

    def __init__(self, config: ModelConfig, threads: int | None, before: Model | None) -> None:
        """It takes over what was loaded `before` its config changed."""
        self.config = config
        self._threads = threads
        self.versions: dict[int, Version] = {}
        self.ended: dict[int, str] = {}  # why a version is not served; "" if it was superseded
        self._stamps: dict[int, object] = {}
        if before and before.config.base == config.base:
            self.versions, self.ended = before.versions, before.ended
            self._stamps = dict(before._stamps)

    def refresh(self) -> bool:
        """Load what the version policy asks for, and say whether any of it could be loaded.

        A version that fails gives way to an older one. With nothing to change to, all stays.
        """
        try:
            serving = self._wanted()
        except OSError as error:  # a folder that changed while it was listed
            log.warning("cannot list %s: %s", self.config.base, error)
            return False
        if serving and serving != self.versions:
            gone = dict.fromkeys(self.versions.keys() - serving.keys(), "")
            self.versions = serving
            self.ended = {n: why for n, why in {**self.ended, **gone}.items() if n not in serving}
            for number in gone:
                log.info("retired version %d of %s.", number, self.config.name)
            gc.collect()
        return bool(serving)

    def _wanted(self) -> dict[int, Version]:
        config = self.config
        serving: dict[int, Version] = {}
        for number, folder in reversed(repository.versions(config.base).items()):
            if len(serving) != config.newest and (config.only is None or number in config.only):
                version = self._current(number, folder)
                if version:
                    serving[number] = version
        return serving

    def _current(self, number: int, folder: Path) -> Version | None:
        # Files that changed are tried again: a copy may have been under way, or a replacement made.
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        stamp = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        settled = number in self.versions or self.ended.get(number)
        if settled and stamp == self._stamps.get(number):
            return self.versions.get(number)
        self._stamps[number] = stamp
        name, began = self.config.name, time.monotonic()
        try:
            version = Version(name, number, folder, self._threads)
        except Exception as error:  # whatever its files hold, the other versions go on
            cause = str(error) if isinstance(error, NmtExportError) else repr(error)
            self.ended = {**self.ended, number: cause}
            log.warning("version %d of %s is not served: %s", number, name, cause)
            return self.versions.get(number)
        log.info("loaded version %d of %s in %.1f s.", number, name, time.monotonic() - began)
        return version


class Models:
    def __init__(self, read_config: Callable[[], Sequence[ModelConfig]], settings: Settings):
        self.by_name: dict[str, Model] = {}
        self._read_config = read_config
        self._settings = settings
        self._candidates: dict[str, Model] = {}  # of a config that has not taken over yet
        self._config_fault = ""
        self._follow_config()

    def refresh(self) -> None:
        for model in self.by_name.values():
            model.refresh()
        try:
            self._follow_config()
            self._config_fault = ""
        except NmtExportError as error:
            if str(error) != self._config_fault:
                log.warning("the model config stays as it was: %s", error)
            self._config_fault = str(error)
        memory.give_back()

    def find(self, name: str, number: int | None = None, label: str | None = None) -> Version:
        model = self.by_name.get(name)
        if label and model:
            if label not in model.config.labels:
                raise Refusal(f"Unrecognized servable version label: {label:.60}")
            number = model.config.labels[label]
        versions = model.versions if model else {}
        version = versions.get(max(versions, default=0) if number is None else number)
        if version is None:
            asked = f"Latest({name:.99})" if number is None else f"Specific({name:.99}, {number})"
            raise Refusal(f"Servable not found for request: {asked}", NOT_FOUND)
        return version

    def _follow_config(self) -> None:
        """A changed config takes over as a whole, once each of its models has a version."""
        configs = list(self._read_config())
        if configs == _configs_of(self.by_name):
            self._candidates = {}
            return
        for config in configs:
            self._check_labels(config)
        if configs != _configs_of(self._candidates):
            self._candidates = {
                config.name: Model(config, self._settings.threads, self.by_name.get(config.name))
                for config in configs
            }
        for name, model in self._candidates.items():
            if not model.refresh():
                raise ServerError(
                    f"no version of {name} in {model.config.base} can be loaded. Export it again."
                )
        if self.by_name:
            log.info("the model config changed; serving %s.", ", ".join(self._candidates))
        self.by_name, self._candidates = self._candidates, {}
        gc.collect()

    def _check_labels(self, config: ModelConfig) -> None:
        """TF Serving's rule, which keeps a label from pointing at nothing."""
        before = self.by_name.get(config.name)
        for label, number in config.labels.items():
            if before and number in before.versions:
                continue
            fault = f"the label {label} names version {number} of {config.name}, not yet loaded."
            if before and before.config.labels.get(label, number) != number:
                raise OptionError(f"{fault} Serve that version first, then move the label.")
            if not self._settings.allow_version_labels_for_unavailable_models:
                raise OptionError(
                    f"{fault} Add the label once it is, or pass "
                    "--allow_version_labels_for_unavailable_models, as for TF Serving."
                )


def _configs_of(models: dict[str, Model]) -> list[ModelConfig]:
    return [model.config for model in models.values()]
