"""Open a SavedModel and call its signatures."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from ...errors import EngineError, LoadError, OptionError
from ...exports import contract
from ...exports.manifest import Manifest
from ...exports.repository import MODEL_FILE
from ...options import Decoding
from .compat import DecodeError, SavedModel, cpu_session, imported, literal_prefix, tf

VARIABLES_PREFIX = Path("variables", "variables")

_decode = np.frompyfunc(bytes.decode, 1, 1)


class Servable:
    """A session, and the signatures of its graph. Calls may come from several threads."""

    def __init__(self, session: Any, signatures: Mapping[str, Any]) -> None:
        self.session = session
        self.signatures = signatures

    def call(
        self,
        signature: str,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        options: Mapping[str, Any] | None = None,
        tensors: Iterable[str] = (),
        best_only: bool = False,
    ) -> dict[str, Any]:
        """Fetch the signature's `outputs`, all by default, and any other `tensors` by node name."""
        definition = self.signatures[signature]
        feeds = {definition.inputs[key].name: value for key, value in inputs.items()}
        feeds.update({f"{contract.OPTION_SCOPE}/{k}:0": v for k, v in (options or {}).items()})
        if best_only:
            feeds[f"{contract.BEST_ONLY_NODE}:0"] = True
        fetches = {key: definition.outputs[key].name for key in outputs or definition.outputs}
        return self.session.run({**fetches, **{name: f"{name}:0" for name in tensors}}, feeds)

    def close(self) -> None:
        self.session.close()


class SavedExport:
    """A SavedModel as an `OpenExport`."""

    def __init__(self, servable: Servable, manifest: Manifest, always_feeds: bool = False) -> None:
        """A draft `always_feeds` options, since its graph does not hold their defaults yet."""
        self.manifest = manifest
        self._servable = servable
        self._always_feeds = always_feeds

    @classmethod
    def open(cls, version_dir: Path, manifest: Manifest, threads: int) -> SavedExport:
        return cls(open_servable(version_dir, threads), manifest)

    def call(
        self,
        signature: str,
        inputs: Mapping[str, Any],
        outputs: Sequence[str] | None = None,
        decoding: Decoding | None = None,
        best_only: bool = False,
    ) -> dict[str, np.ndarray]:
        wanted = outputs or self.manifest.signatures[signature].outputs
        unlisted = [key for key in wanted if key in (contract.STEPS, contract.TOKEN_COUNTS)]
        own = self.manifest.options.inputs()
        # An older export lacks the newer options, so only those that differ are fed.
        options = {
            name: value
            for name, value in (decoding or self.manifest.options).inputs().items()
            if self._always_feeds or value != own[name]
        }
        try:
            found = self._servable.call(
                signature,
                {key: np.array(rows, dtype=object) for key, rows in inputs.items()},
                [key for key in wanted if key not in unlisted],
                options,
                unlisted,
                best_only,
            )
        except tf.errors.InvalidArgumentError as error:
            raise OptionError(cause_of(error)) from error
        except tf.errors.OpError as error:
            raise EngineError(f"TensorFlow failed: {cause_of(error)}.") from error
        return {key: _decode(a) if a.dtype == object else a for key, a in found.items()}

    def close(self) -> None:
        self._servable.close()


def open_servable(version_dir: Path, threads: int = 0) -> Servable:
    """The steps of TensorFlow Serving's loader, for any path."""
    try:
        saved = SavedModel.FromString((version_dir / MODEL_FILE).read_bytes())
        (meta,) = [meta for meta in saved.meta_graphs if list(meta.meta_info_def.tags) == ["serve"]]
        session = cpu_session(imported(meta.graph_def), threads)
        if not (version_dir / VARIABLES_PREFIX).with_suffix(".index").is_file():
            raise FileNotFoundError(f"{VARIABLES_PREFIX}.index is missing")
        with literal_prefix(version_dir / VARIABLES_PREFIX) as prefix:
            session.run(
                meta.saver_def.restore_op_name, {meta.saver_def.filename_tensor_name: prefix}
            )
        session.run(list(meta.collection_def[contract.MAIN_OP_COLLECTION].node_list.value))
    except (OSError, ValueError, DecodeError, tf.errors.OpError) as error:
        raise LoadError(
            f"cannot load {version_dir}: {cause_of(error)}. Copy it again, or export again."
        ) from error
    return Servable(session, dict(meta.signature_def))


def cause_of(error: Exception) -> str:
    """One line. TensorFlow puts the cause just before the [[failing node]]."""
    before_node, names_node, _ = str(getattr(error, "message", error)).partition("[[")
    lines = before_node.strip().splitlines() or [type(error).__name__]
    return lines[-1 if names_node else 0].strip().rstrip(".")
