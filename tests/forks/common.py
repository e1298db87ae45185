"""What both forks share: the trainer's calling convention, and their own inference."""

import collections
import json
from types import SimpleNamespace

import numpy as np
import tensorflow.compat.v1 as tf

BatchedInput = collections.namedtuple("BatchedInput", "initializer source source_sequence_length")
WORDS = ["<unk>", "<s>", "</s>", *"abcdefghi"]
UNITS = 8


class Base:
    """The extra layer gates the memory with the mean embedding, padding and all.

    So in the fork's own batches a sentence depends on its neighbours; in an export it must not.
    """

    def __init__(
        self,
        hparams,
        mode,
        iterator,
        source_vocab_table,
        target_vocab_table,
        reverse_target_vocab_table,
    ):
        assert isinstance(iterator, BatchedInput) and mode == "infer"
        self.hparams, self.lengths = hparams, iterator.source_sequence_length
        self.step = tf.Variable(0, trainable=False)
        with tf.device("/gpu:0"):
            partitioner = tf.fixed_size_partitioner(2)
            source = tf.get_variable(
                "source", [hparams.src_vocab_size, UNITS], partitioner=partitioner
            )
            self.embedding = tf.get_variable("target", [hparams.tgt_vocab_size, UNITS])
            embedded = tf.nn.embedding_lookup(source, iterator.source)
            gate = tf.matmul(tf.reduce_mean(embedded, 1), tf.get_variable("gate", [UNITS, UNITS]))
            memory = self.extra_layer(embedded * tf.sigmoid(gate)[:, None])
        sos, eos = (
            tf.cast(target_vocab_table.lookup(tf.constant(s)), tf.int32)
            for s in (hparams.sos, hparams.eos)
        )
        outputs, self.final_state = self.decode(memory, tf.fill([tf.size(self.lengths)], sos), eos)
        if hparams.infer_mode == "beam_search":
            self.sample_id, self.scores = (
                outputs.predicted_ids,
                outputs.beam_search_decoder_output.scores,
            )
        else:
            self.sample_id, self.infer_logits = outputs.sample_id, outputs.rnn_output
        self.sample_words = reverse_target_vocab_table.lookup(tf.cast(self.sample_id, tf.int64))
        self.saver = tf.train.Saver()

    def extra_layer(self, memory):
        return memory


def own_beams(model_class, folder, sentences, **options):
    """Save a checkpoint of random weights, and decode through a Dataset, a sentence at a time."""
    (folder / "vocab.x").write_text("\n".join(WORDS))
    sizes = {"src_vocab_size": len(WORDS), "tgt_vocab_size": len(WORDS)}
    saved = {
        "out_dir": str(folder),
        "src": "x",
        "tgt": "x",
        "sos": "<s>",
        "eos": "</s>",
        "tgt_max_len": 3,
        **sizes,
    }
    (folder / "hparams").write_text(json.dumps(saved))
    mode = "beam_search" if options["beam_width"] else "greedy"
    with tf.Graph().as_default():
        numbers = np.arange(len(WORDS))
        ids, words = (
            tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pair), default)
            for pair, default in (((WORDS, numbers), 0), ((numbers, WORDS), "<unk>"))
        )
        rows = tf.data.Dataset.from_tensor_slices(sentences).map(
            lambda row: tf.string_split([row]).values
        )
        batches = tf.data.make_initializable_iterator(rows.batch(1))
        source, limit = (
            tf.cast(ids.lookup(batches.get_next()), tf.int32),
            tf.placeholder(tf.int32, []),
        )
        lengths = tf.placeholder_with_default(tf.shape(source)[1:], [None])
        hparams = SimpleNamespace(
            **{**saved, **options, "infer_mode": mode, "tgt_max_len_infer": limit}
        )
        model = model_class(
            hparams, "infer", BatchedInput(batches.initializer, source, lengths), ids, ids, words
        )
        with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
            session.run(
                [tf.global_variables_initializer(), tf.tables_initializer(), batches.initializer]
            )
            random = np.random.RandomState(4)
            for variable in tf.trainable_variables():
                variable.load(random.uniform(-1.5, 1.5, variable.shape.as_list()), session)
            model.saver.save(session, str(folder / "translate.ckpt"), 1)
            fetches = {"words": model.sample_words}
            if options["beam_width"]:
                fetches.update(scores=model.scores[0, -1], log_probs=model.final_state.log_probs[0])
            limits = [
                options.get("tgt_max_len_infer") or max(2 * len(s.split()), 4) for s in sentences
            ]
            return [_answer(**session.run(fetches, {limit: steps})) for steps in limits]


def _answer(words, **numbers):
    beams = [
        [word.decode() for word in beam] + ["</s>"] for beam in words.reshape(words.shape[1], -1).T
    ]
    return {"tokens": [" ".join(beam[: beam.index("</s>")]) for beam in beams], **numbers}
