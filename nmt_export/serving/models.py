"""The versions that are loaded, kept in step with their base directories."""

from __future__ import annotations

import gc
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from grpc import StatusCode

from ..backends.tensorflow.compat import tf
from ..backends.tensorflow.servable import Servable, cause_of, open_servable
from ..errors import LoadError
from ..exports import contract, repository
from ..exports.manifest import Manifest
from .refusal import Refusal

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Version:
    """A request holds its version, so a replaced one lives until its last request is answered."""

    model: str
    number: int
    servable: Servable
    manifest: Manifest

    def signature(self, name: str) -> Any:
        if name not in self.servable.signatures:
            raise Refusal(f'Serving signature name: "{name}" not found in signature def')
        return self.servable.signatures[name]


class Model:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.versions: dict[int, Version] = {}  # replaced whole, since requests read it meanwhile
        self.ended: dict[int, str] = {}  # why a version is not served; "" if it was superseded
        self._stamps: dict[int, Any] = {}

    def refresh(self) -> None:
        """Load what the version policy asks for. A version that fails gives way to an older one."""
        policy = self.config.model_version_policy
        kind = policy.WhichOneof("policy_choice")
        present = repository.versions(Path(self.config.base_path))
        room = len(present) if kind in ("all", "specific") else policy.latest.num_versions or 1
        serving: dict[int, Version] = {}
        for number in sorted(present, reverse=True):
            if len(serving) < room and (kind != "specific" or number in policy.specific.versions):
                version = self._current(number, present[number])
                serving.update({number: version} if version else {})
        if serving and serving != self.versions:  # with nothing to change to, keep answering
            gone = dict.fromkeys(self.versions.keys() - serving.keys(), "")
            self.versions = serving
            self.ended = {n: why for n, why in {**self.ended, **gone}.items() if n not in serving}
            gc.collect()

    def _current(self, number: int, folder: Path) -> Version | None:
        # Files that changed are tried again: a copy may have been under way, or a replacement made.
        stamp = sorted(
            (str(path), path.stat().st_size, path.stat().st_mtime_ns)
            for path in folder.rglob("*")
            if path.is_file()
        )
        if stamp == self._stamps.get(number) and (
            number in self.versions or self.ended.get(number)
        ):
            return self.versions.get(number)
        self._stamps[number] = stamp
        try:
            manifest, servable = Manifest.read(folder), open_servable(folder)
            servable.call(contract.DEFAULT_SIGNATURE, {contract.INPUT: ["a"]})
        except (LoadError, tf.errors.OpError) as error:
            self.ended = {**self.ended, number: cause_of(error)}
            log.warning(
                "version %d of %s is not served: %s.", number, self.config.name, cause_of(error)
            )
            return self.versions.get(number)
        log.info("loaded version %d of %s.", number, self.config.name)
        return Version(self.config.name, number, servable, manifest)


class Models:
    def __init__(self, configs: Sequence[Any]) -> None:
        self.by_name = {config.name: Model(config) for config in configs}

    def refresh(self) -> None:
        for model in self.by_name.values():
            try:
                model.refresh()
            except OSError as error:  # a folder that changed while it was listed
                log.warning("cannot list %s: %s", model.config.base_path, error)

    def find(self, name: str, number: int | None = None, label: str | None = None) -> Version:
        model = self.by_name.get(name)
        if label and model:
            if label not in model.config.version_labels:
                raise Refusal(f"Unrecognized servable version label: {label}")
            number = model.config.version_labels[label]
        versions = model.versions if model else {}
        version = versions.get(max(versions, default=0) if number is None else number)
        if version is None:
            asked = f"Latest({name})" if number is None else f"Specific({name}, {number})"
            raise Refusal(f"Servable not found for request: {asked}", StatusCode.NOT_FOUND)
        return version
