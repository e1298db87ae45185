"""The results as one page that needs nothing from outside."""

from __future__ import annotations

import datetime
import itertools
from pathlib import Path
from typing import Any, Iterator, Sequence

import jinja2
from plotly.offline import get_plotlyjs

from . import comparisons, configs, timing
from .results import SweepResult, Variant, differs
from .settings import EXPORT_KEYS
from .tables import cell_text

_FOLDER = Path(__file__).parent


def render(result: SweepResult) -> str:
    scored = [variant for variant in result.variants if variant.speeds]
    runs = list({v.run: v for v in result.variants if not v.members}.values())
    differing = result.differing_settings()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(_FOLDER)),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("results.html").render(
        result=result,
        date=datetime.datetime.fromisoformat(result.date).strftime("%d %B %Y, %H:%M %Z"),
        scored=scored,
        places={variant.name: place for place, variant in enumerate(result.variants, 1)},
        export_columns=[key for key in differing if key in EXPORT_KEYS],
        runs=runs,
        run_columns=[key for key in differing if key not in EXPORT_KEYS and differs(key, runs)],
        ensembles={variant.run: variant.members for variant in result.variants if variant.members},
        serving_the_winner=configs.serving_the_winner(result),
        serving_all=configs.serving_all(result),
        trades=comparisons.trades(scored),
        points=_points(scored),
        plotly=get_plotlyjs() if scored else "",
        rounds=timing.ROUNDS,
        phrases=_phrases,
        text=cell_text,
    )


def _phrases(line: str, others: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Runs of words that the other lines share, and of words that they do not."""
    marked = comparisons.marked_words(line, others)
    for is_marked, words in itertools.groupby(marked, key=lambda pair: pair[1]):
        yield "".join(word for word, _ in words), is_marked


def _points(scored: Sequence[Variant]) -> list[dict[str, Any]]:
    """For the plot's script. Formats are told apart if there are several, and otherwise runs."""
    has_kinds = len(set(map(comparisons.kind_of, scored))) > 1
    return [
        {
            "place": place,
            "name": variant.name,
            "group": comparisons.kind_of(variant) if has_kinds else variant.run,
            "bleu": variant.bleu,
            "speed": variant.sentences_per_second,
            "typicalSpeed": timing.typical(variant.speeds),
            "onFrontier": variant.on_frontier,
        }
        for place, variant in enumerate(scored, 1)
    ]
