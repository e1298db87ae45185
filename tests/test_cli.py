import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from nmt_export.cli.main import main
from nmt_export.runtime.corpus import chunks

from commands import ANSWERS, BEST, RESULTS, SOURCES, Translate
from support import MODELS, cli, run


@pytest.fixture
def translate(demo_export, tmp_path, monkeypatch):
    return Translate(demo_export, tmp_path, monkeypatch)


def test_help_does_not_import_tensorflow():
    output, imports = run(sys.executable, "-X", "importtime", "-m", "nmt_export", "--help")
    assert "--beam_width" in output and "translate" in output
    assert "tensorflow" not in imports and "numpy" not in imports


def test_an_onnx_export_starts_without_what_it_does_not_need(demo_onnx):
    output, imports = run(
        sys.executable, "-X", "importtime", "-m", "nmt_export", "translate", demo_onnx, SOURCES[0]
    )
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert output == BEST[0] + "\n" and "onnxruntime" in modules
    assert not modules & {"tensorflow", "onnx", "sacrebleu", "requests", "tqdm", "filelock"}


def test_export_says_what_it_used_and_nothing_else(model_dir):
    output, errors = cli("--out_dir", model_dir, "--length_penalty_weight=1")
    labels = [line.split("  ")[0] for line in output.splitlines() if not line.startswith(" ")]
    assert errors == "" and labels == [
        *("Checkpoint", "Model", "Format", "Options", "Input", "Ordinary text"),
        *("Exported to", "Try it", "Serve it", "TF Serving"),
    ]
    for part in (
        "translate.ckpt-400",
        "beam_width=5 length_penalty_weight=1.0",
        f"translate {model_dir}/export/1",
    ):
        assert part in output


def test_errors_have_no_traceback(tmp_path):
    for arguments, cause in (
        ([tmp_path], "holds no checkpoint"),
        (["translate", tmp_path, "a"], "holds no export"),
    ):
        assert cause in cli(*arguments, status=1)[1]


def test_arguments_and_all_beams(demo_export):
    output, errors = cli(
        "translate", demo_export, *SOURCES, "--num_translations_per_input=5", env={"LC_ALL": "C"}
    )
    assert (output.splitlines(), errors) == (
        [beam for result in RESULTS for beam in result["beams"]],
        "",
    )


def test_standard_input_is_answered_line_by_line(demo_export):
    command = [sys.executable, "-m", "nmt_export", "translate", demo_export, "--threads=1"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for source, best in zip(SOURCES, BEST):
            print(source, file=process.stdin, flush=True)
            assert process.stdout.readline() == best + "\n"
    assert process.returncode == 0


def test_lines_stay_aligned_however_the_file_was_saved(translate, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_LINES", 2)
    content = (
        f"\ufeff{SOURCES[0]}\r\n\r\n{SOURCES[1].replace(' ', chr(0x2028), 1)}\n \n{SOURCES[2]}"
    )
    assert translate(content.encode())[0] == [BEST[0], "", BEST[1], "", BEST[2]]


def test_carriage_returns_end_lines_only_where_nothing_else_does(translate):
    assert translate("\r".join(SOURCES).encode() + b"\r")[0] == BEST
    assert translate([source.replace(" ", "\r", 1) for source in SOURCES])[0] == BEST


def test_bad_lines_are_errors_and_the_rest_is_translated(translate):
    content = b"\n".join(
        [b"a " * 1025, SOURCES[0].encode(), b"caf\xe9", b"a" * 300_000, SOURCES[1].encode()]
    )
    output, messages = translate(content, fails=True)
    assert output == ["", BEST[0], "", "", BEST[1]]
    assert "line 1, 4: over 1,024 tokens" in messages and "line 3: not UTF-8" in messages


def test_json_lines(translate):
    first, empty = map(json.loads, translate([SOURCES[0], " "], "--detailed")[0])
    assert [beam["text"] for beam in first["beams"]] == RESULTS[0]["beams"]
    assert [beam["score"] for beam in first["beams"]] == pytest.approx(
        RESULTS[0]["scores"], abs=1e-3
    )
    assert first["source_tokens"] == ANSWERS["sources"][0].split()
    assert empty == {
        "text": "",
        "status": "ok",
        "source_tokens": [],
        "source_known": [],
        "beams": [],
    }


def test_several_samples(translate):
    output, _ = translate(SOURCES[1:2], "--infer_mode=sample", "--num_translations_per_input=40")
    assert len(output) == 40 and len(set(output)) > 1


def test_references(translate, tmp_path):
    reference = tmp_path / "reference"
    reference.write_text("\n".join([result["tokens"][0] for result in RESULTS]) + "\n\n", "utf-8")
    assert (
        "BLEU 100.00  chrF 100.00  identical lines 3/3"
        in translate(SOURCES, "--inference_ref_file", reference)[1]
    )
    output, message = translate(SOURCES[:2], "--inference_ref_file", reference, fails=True)
    assert "ends before line 3" in message and output == BEST  # the earlier output is kept


def test_scores_equal_sacrebleus_own_over_several_chunks(translate, tmp_path, monkeypatch):
    import sacrebleu

    monkeypatch.setattr(chunks, "CHUNK_LINES", 2)
    references = [result["beams"][1] for result in RESULTS]
    (tmp_path / "reference").write_text("\n".join(references), "utf-8")
    bleu, chrf = (
        metric(BEST, [references]).score
        for metric in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
    )
    assert (
        f"BLEU {bleu:.2f}  chrF {chrf:.2f}  identical lines 0/3"
        in translate(SOURCES, "--inference_ref_file", tmp_path / "reference")[1]
    )


def test_score_file(translate, tmp_path):
    (tmp_path / "given").write_text("\n".join(BEST), "utf-8")
    output, _ = translate(SOURCES, "--score_file", tmp_path / "given")
    assert list(map(float, output)) == pytest.approx(
        [result["log_probs"][0] for result in RESULTS], abs=1e-3
    )


def test_a_bad_line_of_another_file_is_blamed_on_that_file(translate):
    given = translate.saved("given", b"a\ncaf\xe9\n" + b"a " * 2049)
    output, message = translate(SOURCES, "--inference_ref_file", given, fails=True)
    assert f"{given}, line 2 is not UTF-8" in message and not output and not translate.calls
    output, message = translate(["a " * 1025, *SOURCES[1:]], "--score_file", given, fails=True)
    assert f"{translate.input}, line 1: over 1,024 tokens" in message
    assert f"{given}, line 2: not UTF-8" in message
    assert f"{given}, line 3: over 2,048 tokens" in message


def test_an_input_is_never_an_output(translate, demo_export):
    other = translate.saved("other", ["a\tb", "", ""])
    (translate.folder / "link").symlink_to(translate.input)
    for output, flags in (
        (translate.folder / "link", []),
        (other, ["--inference_ref_file", other]),
        (other, ["--glossary", other]),
        (other, ["--options_file", other]),
        (Path(demo_export, "saved_model.pb"), []),
    ):
        translate.output = output
        assert "would overwrite" in translate(SOURCES, *flags, fails=True)[1]


@pytest.mark.parametrize(
    "redirection", ["--inference_output_file a < a", "--inference_input_file a >> a"]
)
def test_nor_is_it_through_the_shell(redirection, demo_export, tmp_path):
    (tmp_path / "a").write_text("text")
    command = f"{sys.executable} -m nmt_export translate {demo_export} {redirection}"
    assert "would overwrite" in run("sh", "-c", command, cwd=tmp_path, status=1)[1]
    assert (tmp_path / "a").read_text() == "text"


def test_a_descriptor_as_output_is_added_to(translate):
    with open(translate.saved("all", b"earlier\n"), "a") as held:
        translate.output = Path(f"/dev/fd/{held.fileno()}")
        translate(SOURCES)
    assert (translate.folder / "all").read_text("utf-8").splitlines() == ["earlier", *BEST]


def test_gzip_goes_in_and_out(translate, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_LINES", 2)
    translate.input, translate.output = translate.folder / "in.gz", translate.folder / "out.gz"
    for sources, wanted in ((SOURCES, BEST), ([], [])):
        translate(gzip.compress("\n".join(sources).encode()))
        assert gzip.decompress(translate.output.read_bytes()).decode().splitlines() == wanted


@pytest.mark.parametrize(
    "data",
    ["a\n".encode("utf-16"), gzip.compress(b"a"), b"a\ncaf\xe9"],
    ids=["utf-16", "gzip", "latin-1"],
)
def test_bad_input_leaves_an_earlier_output_alone(translate, data):
    translate.output.write_text("earlier\n")
    output, message = translate(data, fails=True)
    assert output == ["earlier"] and str(translate.input) in message and "not UTF-8" in message


@pytest.mark.parametrize(
    "arguments",
    [
        "model --ckpt 300 --ckpt 400",
        "model --ban_unk --no_ban_unk",
        "sweep runs --beam_width 2 --beam_width=3",
        "serve base --port 1 --port 2",
        "translate base --jsonl --jsonl",
    ],
)
def test_a_repeated_flag_is_refused(arguments):
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == 2 and "is given twice" in result.output


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--bleu_tokenizer=zh", "no effect without --inference_ref_file"),
        ("--output_column=de", "no effect without --column"),
        ("--timeout=3", "is for a server"),
        ("--score_file=FILE --require=a --require=b", "--require has no effect"),
        ("--score_file=FILE --detailed", "cannot go with"),
    ],
)
def test_a_flag_that_cannot_be_honoured_is_refused(translate, flags, cause):
    flags = flags.replace("FILE", str(translate.input)).split()
    assert cause in translate(SOURCES, *flags, fails=True)[1]


def test_a_search_that_cannot_fit_is_refused_before_it_starts(translate):
    flags = ["--beam_width=1000", "--tgt_max_len_infer=10000"]
    assert "lower --beam_width" in translate(["a " * 510], *flags, fails=True)[1]
    assert not translate.calls


def test_help_puts_the_common_flags_first():
    shown = CliRunner().invoke(main, ["translate", "--help"]).output
    parts = [
        "--inference_input_file",
        "--raw_text",
        "Decoding:",
        "--ban_unk",
        "Quality:",
        "--score_file",
    ]
    places = [shown.index(f"{part} " if part.startswith("-") else part) for part in parts]
    assert places == sorted(places)


def test_unsegmented_input_is_reported(translate, exported):
    """Also a likely cause of tensorflow/nmt#224."""
    assert (
        "unknown to the model. It takes text segmented (spm)"
        in translate(SOURCES, export=exported("demo"))[1]
    )


def test_inspect(demo_export, model_dir):
    def inspect(path):
        return CliRunner().invoke(main, ["inspect", str(path)], catch_exceptions=False)

    for part in (
        "translate.ckpt-1500 of demo",
        "beam_width=5",
        "raw text",
        "score(seq_input, seq_target)",
    ):
        assert part in inspect(demo_export).output
    for part in (
        "16-unit lstm",
        "best_bleu/translate.ckpt-400",
        "47 in",
        "output_projection/kernel [16, 89]",
    ):
        assert part in inspect(MODELS["crlf-vocab-averaged"]).output
    (model_dir / "vocab.de").unlink()
    broken = inspect(model_dir)
    assert (
        broken.exit_code == 1
        and "47 source, 89 target" in broken.output
        and "was not found" in broken.output
    )
