"""Translate a corpus with Spark.

spark-submit scripts/spark_translate.py EXPORT INPUT OUTPUT

INPUT is text, a sentence a line, or Parquet with --column. OUTPUT is Parquet: the input's columns
and `translation`, a struct of text, beams, scores and status.
"""

import click
from pyspark.sql import SparkSession

from nmt_export import NmtExportError
from nmt_export.cli.flags import Command, declared, decoding_flags
from nmt_export.options import Phrases
from nmt_export.spark import translate_column


@click.command(cls=Command, help=__doc__)
@click.argument("export")
@click.argument("source", metavar="INPUT")
@click.argument("output")
@click.option("--column", help="INPUT is Parquet, and this is the column to translate.")
@click.option("--partitions", type=click.IntRange(1), help="Default: one for each core.")
@click.option("--options_column", help="A column with each row's own options.")
@click.option("--glossary", help="TSV or CSV: a source term, and the one to use for it.")
@click.option("--best_only", is_flag=True, help="Keep the best beam alone, which is found sooner.")
@click.option("--detailed", is_flag=True, help="Add tokens, their scores and the attention.")
@click.option("--threads", type=int, help="For each task. Default: spark.task.cpus.")
@decoding_flags
@declared(Phrases)
def main(export, source, output, column, partitions, **options):
    spark = SparkSession.builder.appName("nmt_export").getOrCreate()
    frame = spark.read.parquet(source) if column else spark.read.text(source).toDF("source")
    # Spark sizes partitions by bytes, which would leave hours of translating to a single task.
    frame = frame.repartition(partitions or spark.sparkContext.defaultParallelism)
    try:
        translate_column(frame, export, column or "source", **options).write.parquet(output)
    except NmtExportError as error:
        raise click.ClickException(str(error)) from error
    finally:
        spark.stop()


if __name__ == "__main__":
    main()
