"""Most of a small model's export is building its graph, so tests build each model's only once.

Commands that run in a process of their own, and the real models, go without this.
"""

import copy
import hashlib
import pickle
from types import SimpleNamespace

from nmt_export.backends.tensorflow.build import Built, Signature, build
from nmt_export.backends.tensorflow.compat import tf
from nmt_export.exports import preparing
from nmt_export.network.weights import parameter_count

_built = {}


def install():
    preparing.build = cached_build


def cached_build(blueprint):
    if parameter_count(blueprint.networks) > 1_000_000:
        return build(blueprint)
    key = hashlib.sha256(pickle.dumps(blueprint)).digest()
    if key not in _built:
        built = build(blueprint)
        _built[key] = built.graph.as_graph_def(), _without_graph(built)
        return built
    graph_def, built = _built[key]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return Built(None, _unfilled(built.store), built.signatures).moved_to(graph)


def _unfilled(store):
    """An export empties its store."""
    twin = copy.copy(store)
    twin._pending = dict(store._pending)
    return twin


def _without_graph(built):
    def described(tensors):
        return {
            key: SimpleNamespace(name=tensor.name, dtype=tensor.dtype, shape=tensor.shape)
            for key, tensor in tensors.items()
        }

    store = _unfilled(built.store)
    store.variables = dict.fromkeys(store.variables)
    store.load_ops = [SimpleNamespace(name=op.name) for op in store.load_ops]
    signatures = {
        name: Signature(described(inputs), described(outputs), method)
        for name, (inputs, outputs, method) in built.signatures.items()
    }
    return Built(None, store, signatures)
