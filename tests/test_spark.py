"""On real PySpark, with executors in processes of their own."""

import os
import shutil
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


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        builder = SparkSession.builder.master(MASTER).config("spark.ui.enabled", "false")
        session = builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", 7).getOrCreate()
        yield session
        session.stop()


def test_a_column_equals_translate(spark, demo_export):
    rows = [*SOURCES, "", "a " * 2000]
    frame = spark.createDataFrame(
        enumerate([*rows, None]), "id int, `the.text` string"
    ).repartition(4)
    *found, null = (
        row.de
        for row in sorted(
            translate_column(frame, demo_export, "the.text", "de", beam_width=3).collect()
        )
    )
    wanted = nmt_export.load(demo_export).translate(rows, beam_width=3)
    assert null is None and found[-1].status == "too_long"
    assert [(row.text, row.beams, row.status) for row in found] == [
        (w.text, [beam.text for beam in w], w.status) for w in wanted
    ]
    for row, result in zip(found, wanted):
        assert row.scores == pytest.approx([beam.score for beam in result], abs=1e-4)


def test_mistakes_are_refused_on_the_driver(spark, demo_export):
    frame = spark.createDataFrame([(1, "a")], "id int, text string")
    for column, options in (("id", {}), ("absent", {}), ("text", {"beam_width": -1})):
        with pytest.raises(nmt_export.OptionError):
            translate_column(frame, demo_export, column, **options)


def test_a_plain_job_with_the_two_tensor_names(spark, demo_export):
    def translate(rows):
        import tensorflow as tf

        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            tf.compat.v1.saved_model.load(session, ["serve"], demo_export)
            tokens = session.run("decoder_output_bm:0", {"src_placeholder:0": list(rows)})
        return [[token.decode() for token in row if token != b"</s>"] for row in tokens[:, :, 0].T]

    found = spark.sparkContext.parallelize(SOURCES, 2).mapPartitions(translate).collect()
    assert found == [result[0].tokens for result in nmt_export.load(demo_export).translate(SOURCES)]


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
