"""The recipe's steps, for those rows that ask for them."""

from __future__ import annotations

from ..backends.ops import Array, TextOps
from ..network.ragged import placed
from .recipe import Steps


class Rewriter:
    def __init__(self, ops: TextOps, name: str, steps: Steps) -> None:
        self._ops = ops
        self._rewrite = ops.rewriter(name, steps) if steps else None

    def __call__(self, strings: Array) -> Array:
        return self._rewrite(strings) if self._rewrite else strings

    def where(self, chosen: Array, strings: Array) -> Array:
        """The other strings stay as they are, and cost nothing. Both arguments are flat."""
        ops = self._ops

        def rewritten() -> Array:
            places = ops.true_at(chosen)
            made = self(ops.gather(strings, places))
            return ops.where(chosen, placed(ops, made, places, ops.length(strings), ""), strings)

        return ops.cond(ops.any(chosen), rewritten, lambda: strings) if self._rewrite else strings
