"""A graph with its weights in a session: the export before it is written."""

from __future__ import annotations

import functools
import shutil
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from ...exports import contract
from ...exports.manifest import Manifest
from ...exports.repository import MODEL_FILE
from ...exports.sharing import share
from ...options import Decoding
from . import server_files
from .build import Built, Signature
from .compat import SavedModel, Tensor, building, cpu_session, tf
from .constants import share_loop_constants
from .servable import VARIABLES_PREFIX, SavedExport, Servable
from .store import checksum
from .verify import expect, verify


class Draft:
    """Can be written several times, with other options each time."""

    def __init__(self, built: Built, probes: Sequence[str]) -> None:
        store, self._probes = built.store, probes
        with building(built.graph):
            self._saver = tf.train.Saver(store.variables).as_saver_def()
            self._main_op = tf.group(store.load_ops, name="main_op")
            tables = [op for op in store.load_ops if op.type == "LookupTableImportV2"]
            tf.group(tables, name=contract.TABLES_NODE)
            self._graph_def = built.graph.as_graph_def()
            share_loop_constants(self._graph_def)
            feeds = {
                name: tf.placeholder(v.dtype.base_dtype) for name, v in store.variables.items()
            }
            assigns = {name: tf.assign(store.variables[name], feeds[name]).op for name in feeds}
        self._signatures = built.signatures
        self.option_names = [
            node.name.split("/")[1]
            for node in self._graph_def.node
            if node.op == "PlaceholderWithDefault"
            and node.name.startswith(contract.OPTION_SCOPE + "/")
        ]
        self.servable = Servable(cpu_session(built.graph), self._signature_defs(-1))
        self.checksums: dict[str, tuple[Any, ...]] = {}
        for names, arrays in store.drain():
            self.checksums.update(zip(names, map(checksum, arrays)))
            self.servable.session.run(
                [assigns[n] for n in names], dict(zip(map(feeds.get, names), arrays))
            )
        self.servable.session.run(self._main_op)

    def option_feeds(self, decoding: Decoding) -> dict[str, Any]:
        return {name: decoding.inputs()[name] for name in self.option_names}

    def write(self, folder: Path, manifest: Manifest, same_weights: Path | None) -> None:
        if same_weights:
            shutil.copytree(same_weights / "variables", folder / "variables", copy_function=share)
        else:
            (folder / "variables").mkdir()
            prefix = str((folder / VARIABLES_PREFIX).absolute())
            self.servable.session.run(
                self._saver.save_tensor_name, {self._saver.filename_tensor_name: prefix}
            )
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
        with building(tf.Graph()):
            meta = tf.train.export_meta_graph(
                graph_def=self._graph_def, saver_def=self._saver, strip_default_attrs=True
            )
        meta.meta_info_def.tags.append("serve")
        meta.collection_def[contract.MAIN_OP_COLLECTION].node_list.value.append(self._main_op.name)
        for name, definition in self._signature_defs(decoding.beam_width).items():
            meta.signature_def[name].CopyFrom(definition)
        nodes = {node.name: node for node in meta.graph_def.node}
        for node in nodes.values():
            node.ClearField("device")  # the saver pins its own ops
        for name, value in self.option_feeds(decoding).items():
            default = nodes[nodes[f"{contract.OPTION_SCOPE}/{name}"].input[0]].attr["value"].tensor
            default.CopyFrom(tf.make_tensor_proto(value, default.dtype))
        return meta

    def _signature_defs(self, beam_width: int) -> dict[str, Any]:
        return {
            name: _signature_def(signature, -1 if name in contract.SCORING else beam_width)
            for name, signature in self._signatures.items()
        }


def _signature_def(signature: Signature, beam_width: int) -> Any:
    def info(tensor: Tensor, shape: list[int]) -> Any:
        dims = {"dim": [{"size": size} for size in shape]}
        return tf.TensorInfo(
            name=tensor.name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=dims
        )

    def output_shape(key: str, tensor: Tensor) -> list[int]:
        rank = tensor.shape.ndims
        return [
            beam_width if axis == 1 and key in contract.BEAM_OUTPUTS else -1 for axis in range(rank)
        ]

    inputs: Mapping[str, Any] = {
        key: info(tensor, [-1]) for key, tensor in signature.inputs.items()
    }
    outputs = {key: info(t, output_shape(key, t)) for key, t in signature.outputs.items()}
    return tf.saved_model.build_signature_def(inputs, outputs, signature.method)
