"""Which network a set of hparams describes."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import ModelError
from .hparams import Hparams, setting

FORK_REMEDY = (
    "If your fork changed the model, export its own class with "
    "--model_creator package.module:Class (model_creator= in Python)."
)
_CHOICES = {
    "unit_type": ("lstm", "gru", "layer_norm_lstm", "nas"),
    "encoder_type": ("uni", "bi", "gnmt"),
    "attention": ("", "luong", "scaled_luong", "bahdanau", "normed_bahdanau"),
    "attention_architecture": ("standard", "gnmt", "gnmt_v2"),
}


@dataclass(frozen=True)
class Architecture:
    unit_type: str
    num_units: int
    encoder_type: str  # none for a language model
    num_encoder_layers: int
    num_decoder_layers: int
    num_encoder_residual_layers: int
    num_decoder_residual_layers: int
    attention: str
    attention_architecture: str  # plain when there is no attention
    output_attention: bool
    pass_hidden_state: bool
    forget_bias: float
    share_vocab: bool

    @property
    def gnmt_decoder(self) -> bool:
        return self.attention_architecture.startswith("gnmt")

    def __str__(self) -> str:
        encoder = f"{self.encoder_type} encoder of {self.num_encoder_layers}"
        parts = [
            f"{self.num_units}-unit {self.unit_type}",
            "language model" if self.encoder_type == "none" else encoder,
            f"{self.attention_architecture} decoder of {self.num_decoder_layers}",
            f"{self.attention or 'no'} attention",
        ]
        residual = self.num_encoder_residual_layers or self.num_decoder_residual_layers
        return ", ".join([*parts, "residual"] if residual else parts)


def describe(hparams: Hparams) -> Architecture:
    """The architecture that the trainer builds from `hparams`."""
    language_model = setting(hparams, "language_model")
    attention = "" if language_model else setting(hparams, "attention")
    encoder_layers, decoder_layers = depths(hparams)
    encoder_residual, decoder_residual = residual_layers(hparams, encoder_layers, decoder_layers)
    architecture = Architecture(
        unit_type=setting(hparams, "unit_type"),
        num_units=setting(hparams, "num_units"),
        encoder_type="none" if language_model else setting(hparams, "encoder_type"),
        num_encoder_layers=encoder_layers,
        num_decoder_layers=decoder_layers,
        num_encoder_residual_layers=encoder_residual,
        num_decoder_residual_layers=decoder_residual,
        attention=attention,
        attention_architecture=setting(hparams, "attention_architecture") if attention else "plain",
        output_attention=bool(setting(hparams, "output_attention")),
        pass_hidden_state=bool(
            setting(hparams, "pass_hidden_state")
            and encoder_layers == decoder_layers
            and not language_model
        ),
        forget_bias=float(setting(hparams, "forget_bias")),
        share_vocab=bool(setting(hparams, "share_vocab") or language_model),
    )
    faults = _unknown_choices(hparams) + _contradictions(architecture, hparams)
    if faults:
        raise ModelError("\n".join(faults))
    return architecture


def depths(hparams: Hparams) -> tuple[int, int]:
    """Where a file has both, the graph follows the per-side depths and num_layers can be wrong."""
    both = setting(hparams, "num_layers")
    return hparams.get("num_encoder_layers") or both, hparams.get("num_decoder_layers") or both


def residual_layers(hparams: Hparams, encoder_layers: int, decoder_layers: int) -> tuple[int, int]:
    """The recorded counts, since the rule for them changed over time, or else today's rule."""
    encoder = decoder = 0
    if setting(hparams, "residual"):
        encoder, decoder = encoder_layers - 1, decoder_layers - 1
        if setting(hparams, "encoder_type") == "gnmt":
            encoder = encoder_layers - 2
            decoder = encoder if encoder_layers == decoder_layers else decoder

    def count(side: str, by_rule: int) -> int:
        keys = ("num_residual_layers", f"num_{side}_residual_layers")
        recorded = [hparams[key] for key in keys if setting(hparams, key) is not None]
        return int(recorded[0]) if recorded else by_rule

    return count("encoder", encoder), count("decoder", decoder)


def _unknown_choices(hparams: Hparams) -> list[str]:
    faults = [
        f"hparams has {key}={setting(hparams, key)!r}, but tensorflow/nmt only has "
        f"{', '.join(filter(None, choices))}. {FORK_REMEDY}"
        for key, choices in _CHOICES.items()
        if setting(hparams, key) not in choices
    ]
    if setting(hparams, "use_char_encode"):
        faults.append("hparams has use_char_encode, which the stock trainer cannot train.")
    return faults


def _contradictions(arch: Architecture, hparams: Hparams) -> list[str]:
    encoder_layers, decoder_layers = arch.num_encoder_layers, arch.num_decoder_layers
    encoder_residual = arch.num_encoder_residual_layers
    decoder_residual = arch.num_decoder_residual_layers
    broken = {
        "num_units and the numbers of layers must be 1 or more": (
            min(arch.num_units, encoder_layers, decoder_layers) < 1
        ),
        f"a bi encoder needs an even number of layers, not {encoder_layers}": (
            arch.encoder_type == "bi" and encoder_layers % 2
        ),
        "a gnmt encoder needs 2 layers or more": arch.encoder_type == "gnmt" and encoder_layers < 2,
        "a model without attention needs pass_hidden_state and equal depths": (
            arch.encoder_type != "none" and not arch.attention and not arch.pass_hidden_state
        ),
        "it counts residual layers although residual is false": (
            "residual" in hparams
            and not hparams["residual"]
            and encoder_residual + decoder_residual
        ),
        "it counts more residual layers than the model can have": (
            encoder_residual > max(0, encoder_layers - 1 - (arch.encoder_type == "gnmt"))
            or decoder_residual > max(0, decoder_layers - 1)
        ),
    }
    return [
        f"hparams contradicts itself: {rule}. Pass the file used in training with --hparams_path."
        for rule, is_broken in broken.items()
        if is_broken
    ]
