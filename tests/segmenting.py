"""The graph's segmenter on its own, and text to try it on."""

import io
import json
import random
import sys

import sentencepiece
from subword_nmt.learn_bpe import learn_bpe

from nmt_export.backends.tensorflow.inputs import as_rows
from nmt_export.backends.tensorflow.segment import segmenter_for
from nmt_export.text.lexicon import Lexicon
from nmt_export.text.vocabularies import Text

from support import graph_function, run

FRAGMENTS = [
    *"日本語の文章中文한국어ｶﾞﾊﾟ",
    *("😀", "👩‍👩‍👧", "🇩🇪", "❤️", "e\u0301", "a\u0308\u0323", "\u1112\u1161\u11ab", "\u0301"),
    *"ＡＢｃ１２！ﬁ㍿½™…İßǅﷺ",
    *" \t\xa0\u3000\u2003\u200b\u2028\ufeff\xad\x07▁",
    *(
        "  ",
        " ",
        " ",
        " ",
        "the",
        "The ",
        "ing",
        "<sep>",
        "x",
        "aaa",
        "000",
        "....",
        "ß",
        "Привет",
        "<unk>",
        "</s>",
    ),
]


def generated_text(count, seed):
    """CJK, emoji, combining marks, full-width forms and odd spaces, at random."""
    rng = random.Random(seed)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(30))) for _ in range(count)]


def train(path, corpus, **flags):
    """In a process of its own: training crashes in one that has loaded TensorFlow 1.15."""
    script = (
        "import json, sys, sentencepiece; corpus, flags = json.load(sys.stdin); sentencepiece."
        "SentencePieceTrainer.train(sentence_iterator=iter(corpus), "
        "model_writer=open(sys.argv[1], 'wb', 0), **flags)"
    )
    flags = {"vocab_size": 600, "hard_vocab_limit": False, **flags}
    run(sys.executable, "-c", script, path, stdin=json.dumps([corpus, flags]).encode())
    return path


def learn(path, corpus, merges, version):
    codes = io.StringIO()
    learn_bpe(io.StringIO("\n".join(" ".join(line.split()) for line in corpus)), codes, merges)
    text = codes.getvalue()
    if version == "0.1":  # no header, and the word end is a symbol of its own
        pairs = [line.split(" ") for line in text.split("\n")[1:-1]]
        finals = sorted({right[0] for _, right in pairs if right[1:] == "</w>"})
        text = "".join(
            f"{left} {right}\n" for left, right in [*((c, "</w>") for c in finals), *pairs]
        )
    path.write_text(text, "utf-8")
    return path


def split(spaced):
    return list(filter(None, spaced.split(" ")))


def library_pieces(path, rows):
    """A blank row has no pieces in an export, whatever the model."""
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [processor.encode(row, out_type=str) if row.strip() else [] for row in rows]


def graph_segmenter(subwords):
    text = Text(["<unk>"], [], "<s>", "</s>", "", "@@", False, 0)

    def build(ops, fed):
        lexicon, segmenter = Lexicon(ops, "source", ["<unk>"]), segmenter_for(ops, subwords, text)
        return [lexicon.segmented(as_rows(ops, fed).rows, segmenter)]

    segment = graph_function(build)
    return lambda rows: [split(row.decode()) for row in segment(rows)[0]]
