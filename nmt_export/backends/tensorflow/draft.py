"""A graph with its weights in a session: the export before it is written."""

from __future__ import annotations

import copy
import functools
import shutil
from pathlib import Path
from typing import Any, Callable, Sequence

from ...exports import contract, tensors
from ...exports.manifest import Manifest
from ...exports.repository import MODEL_FILE
from ...exports.sharing import share
from ...options import Decoding
from . import server_files
from .build import Built
from .compat import SavedModel, cpu_session, imported, tf
from .saver import Saver
from .servable import VARIABLES_PREFIX, SavedExport, Servable
from .store import checksum
from .verify import expect, verify

_MAIN_OP = "main_op"


class Draft:
    """Can be written several times, with other options each time."""

    def __init__(self, built: Built, probes: Sequence[str]) -> None:
        store, self._signatures = built
        self._probes, self._saver = probes, Saver(store)
        store.writer.named(contract.TABLES_NODE, "NoOp", after=store.table_ops)
        store.writer.named(_MAIN_OP, "NoOp", after=[*store.table_ops, *store.other_load_ops])
        self._graph_def = store.writer.graph_def()
        self.option_names = [
            node.name.split("/")[1]
            for node in self._graph_def.node
            if node.op == "PlaceholderWithDefault"
            and node.name.startswith(contract.OPTION_SCOPE + "/")
        ]
        # Importing fills in default attributes, the newer of which 1.15 would refuse.
        session = cpu_session(imported(copy.deepcopy(self._graph_def)))
        self.servable = Servable(session, self._signature_defs(-1))
        self.checksums: dict[str, tuple[Any, ...]] = {}
        for arrays in store.drain():
            self.checksums.update({name: checksum(array) for name, array in arrays.items()})
            self._saver.assign(session, arrays)
        session.run(_MAIN_OP)

    def option_feeds(self, decoding: Decoding) -> dict[str, Any]:
        return {name: decoding.inputs()[name] for name in self.option_names}

    def write(self, folder: Path, manifest: Manifest, same_weights: Path | None) -> None:
        if same_weights:
            shutil.copytree(same_weights / "variables", folder / "variables", copy_function=share)
        else:
            (folder / "variables").mkdir()
            self._saver.save(self.servable.session, str((folder / VARIABLES_PREFIX).absolute()))
        saved = SavedModel(
            saved_model_schema_version=1, meta_graphs=[self._meta_graph(manifest.options)]
        )
        (folder / MODEL_FILE).write_bytes(saved.SerializeToString(deterministic=True))
        server_files.write(folder, self._probes, manifest.signatures)

    def verifier(self, manifest: Manifest) -> Callable[[Path], None]:
        return functools.partial(verify, expected=expect(self, manifest.options, self._probes))

    def opened(self, manifest: Manifest) -> SavedExport:
        return SavedExport(self.servable, manifest, always_feeds=True)

    def close(self) -> None:
        self.servable.close()

    def _meta_graph(self, decoding: Decoding) -> Any:
        meta = tf.MetaGraphDef(
            meta_info_def={"tags": ["serve"], "tensorflow_version": tf.__version__},
            graph_def=self._graph_def,
            saver_def=self._saver.definition,
            signature_def=self._signature_defs(decoding.beam_width),
        )
        meta.collection_def[contract.MAIN_OP_COLLECTION].node_list.value.append(_MAIN_OP)
        nodes = {node.name: node for node in meta.graph_def.node}
        for name, value in self.option_feeds(decoding).items():
            default = nodes[nodes[f"{contract.OPTION_SCOPE}/{name}"].input[0]].attr["value"].tensor
            default.CopyFrom(tf.make_tensor_proto(value, default.dtype))
        return meta

    def _signature_defs(self, beam_width: int) -> dict[str, Any]:
        def info(tensor: tensors.Tensor) -> Any:
            dims = [{"size": beam_width if axis == tensors.BEAM else -1} for axis in tensor.axes]
            return tf.TensorInfo(name=tensor.name, dtype=tensor.dtype, tensor_shape={"dim": dims})

        return {
            name: tf.saved_model.build_signature_def(
                {key: info(tensors.input_of(name, key)) for key in keys.inputs},
                {key: info(tensors.output_of(name, key)) for key in keys.outputs},
                contract.CLASSIFY if name == "classify" else contract.PREDICT,
            )
            for name, keys in self._signatures.items()
        }
