"""TF Serving's calls, apart from how they travel."""

from __future__ import annotations

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, AsyncIterator, Callable, Sequence, TypeVar

from ..errors import OptionError
from ..exports import contract, examples
from .admission import SMALL_BODY_BYTES, Admission
from .lanes import Lanes
from .models import Models
from .monitor import Monitor
from .padding import Outputs
from .plans import Inputs, plan
from .refusal import MALFORMED, Refusal
from .settings import Settings
from .version import Version

Result = TypeVar("Result")

_CLASSIFY = "classify"
_BYTES_A_ROW = 128  # going through a row takes about as long as through this much of its text
_ASIDE = ThreadPoolExecutor(1)  # one at a time, since a parsed body can be 30 times its size


async def aside_if_large(size: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Go through `size` bytes of a request; in a thread, if others would wait for that."""
    if size <= SMALL_BODY_BYTES:
        return function(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_ASIDE, function, *arguments)


class Service:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.models = models
        self.settings = settings
        self.admission = Admission(settings)
        self.monitor = Monitor(models, self.admission)
        self.lanes = Lanes(self.monitor)

    @contextlib.asynccontextmanager
    async def predicted(
        self, version: Version, name: str, inputs: Inputs, wanted: Sequence[str] = ()
    ) -> AsyncIterator[Outputs]:
        """The outputs. They count against the server's memory until the block ends."""
        _check_request(version, name, inputs, wanted)
        keys = sorted(wanted or version.signature(name).outputs)
        size = sum(len(row) + _BYTES_A_ROW for column in inputs.values() for row in column)
        if name == _CLASSIFY:
            texts = await aside_if_large(size, _texts_of, inputs[contract.EXAMPLES])
            async with self.classified(version, name, texts) as outputs:
                yield {key: outputs[key] for key in keys}
        else:
            planned = await aside_if_large(size, plan, version, name, inputs, keys)
            with self.admission.admitted(planned):
                yield await self.lanes.answer(planned)

    @contextlib.asynccontextmanager
    async def classified(
        self, version: Version, name: str, texts: Sequence[bytes]
    ) -> AsyncIterator[Outputs]:
        version.signature(name, MALFORMED)
        if name != _CLASSIFY:
            raise Refusal(
                f"The signature {name} is not for classification. Set signature_name to classify."
            )
        async with self.predicted(
            version, contract.DEFAULT_SIGNATURE, {contract.INPUT: texts}, ("beams", "scores")
        ) as outputs:
            yield {"classes": outputs["beams"], "scores": outputs["scores"]}


def no_regression() -> Refusal:
    return Refusal("Expected a regression signature, but an export has none. Use predict.")


def _check_request(version: Version, name: str, inputs: Inputs, wanted: Sequence[str]) -> None:
    signature = version.signature(name)
    if set(inputs) != set(signature.inputs):
        raise Refusal(
            f"The signature {name} takes the inputs {sorted(signature.inputs)}, not "
            f"{sorted(inputs)!s:.200}."
        )
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(signature.outputs):
        raise Refusal(
            f"output_filter may name each of {sorted(signature.outputs)} once, not "
            f"{list(wanted)!s:.200}."
        )
    if len({len(column) for column in inputs.values()}) > 1:
        raise Refusal(f"The inputs differ in length: {contract.ONE_FOR_EACH[name]}.")


def _texts_of(serialized: Sequence[bytes]) -> list[bytes]:
    try:
        return [examples.text_of(example) for example in serialized]
    except OptionError as error:
        raise Refusal(str(error)) from error
