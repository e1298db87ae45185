"""On real PySpark, with executors in processes of their own."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

import nmt_export

from support import CORPUS, ROOT, lines, run

pyspark = pytest.importorskip("pyspark", reason="needs the extra `spark`")
if not shutil.which("java"):
    pytest.skip("needs Java", allow_module_level=True)

from nmt_export.spark import translate_column  # noqa: E402

MASTER = "local-cluster[2,1,1024]"
ENVIRONMENT = {
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
}
SOURCES = lines(CORPUS / "raw.dev.en")


with socket.create_server(("127.0.0.1", 0)) as listener:
    CONNECT_PORT = listener.getsockname()[1]
HAS_CONNECT = any(Path(pyspark.__file__).parent.glob("jars/spark-connect_*"))


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.sql.execution.arrow.maxRecordsPerBatch": 7}
    if HAS_CONNECT:
        settings["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
        settings["spark.connect.grpc.binding.port"] = CONNECT_PORT
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.delenv("PYTHONPATH", raising=False)  # executors must get the package by shipping
        session = SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()
        yield session
        session.stop()


def texts(frame):
    return [row.translation.text for row in sorted(frame.select("id", "translation").collect())]


def best(export, sources, **options):
    with nmt_export.load(export) as model:
        return [found.text for found in model.translate(sources, **options)]


def test_a_column_equals_translate(spark, demo_onnx):
    rows = [*SOURCES, "", "a " * 2000]
    frame = spark.createDataFrame(
        enumerate([*rows, None]), "id int, `the.text` string"
    ).repartition(4)
    *found, null = (
        row.de
        for row in sorted(
            translate_column(frame, demo_onnx, "the.text", "de", beam_width=3).collect()
        )
    )
    wanted = nmt_export.load(demo_onnx).translate(rows, beam_width=3)
    assert null is None and found[-1].status == "too_long"
    assert [(row.text, row.beams, row.status) for row in found] == [
        (w.text, [beam.text for beam in w], w.status) for w in wanted
    ]
    for row, result in zip(found, wanted):
        assert row.scores == pytest.approx([beam.score for beam in result], abs=1e-4)


def test_bad_bytes_fail_nothing_and_names_match_as_in_spark(spark, demo_onnx):
    rows = [b"caf\xe9 \xff", SOURCES[0].encode()]
    frame = spark.createDataFrame(enumerate(rows), "id int, data binary")
    frame = frame.withColumn("Text", frame.data.cast("string"))
    assert texts(translate_column(frame, demo_onnx, "tEXT")) == best(demo_onnx, rows)


def test_rows_bring_their_own_options(spark, demo_onnx):
    cat = "The red man likes an old cat often."
    rows = [(0, cat, None), (1, cat, (["liebt"], 2)), (2, cat, (None, -1))]
    frame = spark.createDataFrame(
        rows, "id int, text string, how struct<ban: array<string>, beam_width: int>"
    )
    frame = translate_column(
        frame, demo_onnx, "text", options_column="how", glossary={"often": "häufig"}
    )
    found = [row.translation for row in sorted(frame.select("id", "translation").collect())]
    assert [(len(row.beams), row.status) for row in found] == [
        (5, "ok"),
        (2, "ok"),
        (0, "bad_options"),
    ]
    own = [None, {"ban": "liebt", "beam_width": 2}]
    wanted = best(demo_onnx, [cat, cat], options=own, glossary={"often": "häufig"})
    assert [row.text for row in found] == [*wanted, ""]
    assert all("häufig" in text for text in wanted) and "liebt" not in wanted[1]


def test_a_worker_loads_the_model_once(spark, demo_onnx):
    from pyspark.sql.functions import pandas_udf

    def loads(column):
        from nmt_export.spark.worker import loaded

        calls = loaded.cache_info()
        return column.map(lambda _: f"{os.getpid()} {calls.misses} {calls.hits}")

    frame = spark.createDataFrame(enumerate(SOURCES), "id int, text string").repartition(8)
    for _ in range(2):
        for row in translate_column(frame, demo_onnx, "text", detailed=True).collect():
            assert len(row.translation.attention[0][0]) == len(row.translation.source_tokens)
    workers = frame.select(pandas_udf(loads, "string")("text")).distinct().collect()
    counts = [tuple(map(int, worker.split()[1:])) for (worker,) in workers]
    assert {misses for misses, _ in counts} == {1} and len(counts) <= 2
    assert all(hits > 1 for _, hits in counts)


def test_mistakes_are_refused_on_the_driver(spark, demo_onnx):
    frame = spark.createDataFrame([(1, "a")], "id int, text string")
    for column, options in (("id", {}), ("absent", {}), ("text", {"beam_width": -1})):
        with pytest.raises(nmt_export.OptionError):
            translate_column(frame, demo_onnx, column, **options)


def test_a_plain_job_with_the_two_tensor_names(spark, demo_export):
    def translate(rows):
        import tensorflow as tf

        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            tf.compat.v1.saved_model.load(session, ["serve"], demo_export)
            tokens = session.run("decoder_output_bm:0", {"src_placeholder:0": list(rows)})
        return [[token.decode() for token in row if token != b"</s>"] for row in tokens[:, :, 0].T]

    found = spark.sparkContext.parallelize(SOURCES, 2).mapPartitions(translate).collect()
    assert found == [result[0].tokens for result in nmt_export.load(demo_export).translate(SOURCES)]


# Last on this cluster: later jobs would ask for the files of the closed session.
@pytest.mark.skipif(not HAS_CONNECT, reason="needs PySpark 4")
def test_over_spark_connect(spark, demo_onnx, monkeypatch):
    pytest.importorskip("grpc_status", reason="needs pyspark[connect]")
    from pyspark.sql.connect.session import SparkSession

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{CONNECT_PORT}").create()
    try:
        frame = session.createDataFrame(list(enumerate(SOURCES)), "id int, text string")
        translated = translate_column(frame.coalesce(1), demo_onnx, "text")
        assert texts(translated) == best(demo_onnx, SOURCES)
        with pytest.raises(nmt_export.OptionError, match="string column"):
            translate_column(frame, demo_onnx, "absent")
    finally:
        session.stop()


def test_the_submit_script(demo_export, tmp_path):
    import pyarrow.parquet

    submit = Path(pyspark.__file__).parent / "bin" / "spark-submit"
    arguments = [
        ROOT / "scripts" / "spark_translate.py",
        demo_export,
        CORPUS / "raw.dev.en",
        tmp_path / "out",
    ]
    run(
        submit,
        "--master",
        "local[1]",
        "--conf",
        "spark.ui.enabled=false",
        *arguments,
        env={**os.environ, **ENVIRONMENT},
    )
    found = {
        row["source"]: row["translation"]["text"]
        for row in pyarrow.parquet.read_table(tmp_path / "out").to_pylist()
    }
    assert found == dict(
        zip(SOURCES, (result.text for result in nmt_export.load(demo_export).translate(SOURCES)))
    )
