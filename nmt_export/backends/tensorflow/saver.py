"""The nodes that save and restore a store's variables, as `tf.train.Saver` would make them."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from .compat import tf
from .store import Store


class Saver:
    def __init__(self, store: Store) -> None:
        writer, variables = store.writer, sorted(store.variables, key=lambda v: v.name)
        names, dtypes = [v.name for v in variables], [v.dtype for v in variables]
        prefix = writer.named(
            "save/Const", "PlaceholderWithDefault", ["model"], shape=tf.TensorShape([])
        )
        whole = [prefix, names, [""] * len(names)]
        saved = writer.node("SaveV2", [*whole, *variables], dtypes=dtypes)
        done = writer.named("save/control_dependency", "Identity", [prefix], after=[saved])
        read = writer.nodes("RestoreV2", whole, dtypes, dtypes=dtypes)
        assigned = [writer.node("Assign", pair) for pair in zip(variables, read)]
        self.definition = tf.train.SaverDef(
            filename_tensor_name=prefix.name + ":0",
            save_tensor_name=done.name + ":0",
            restore_op_name=writer.named("save/restore_all", "NoOp", after=assigned).name,
            version=tf.train.SaverDef.V2,
        )
        self._read = {name: f"{read[0].name}:{index}" for index, name in enumerate(names)}
        self._assigns = {name: assign.name for name, assign in zip(names, assigned)}

    def assign(self, session: Any, arrays: Mapping[str, np.ndarray]) -> None:
        """The arrays are fed in place of what would be read from a file."""
        feeds = {self._read[name]: array for name, array in arrays.items()}
        session.run([self._assigns[name] for name in arrays], feeds)

    def save(self, session: Any, prefix: str) -> None:
        definition = self.definition
        session.run(definition.save_tensor_name, {definition.filename_tensor_name: prefix})
