import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

setup(
    name="nmt_export",
    version=re.search(r'"(.+)"', (HERE / "nmt_export" / "version.py").read_text()).group(1),
    description="Export tensorflow/nmt checkpoints as SavedModels with the trainer's exact beams",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.7",
    packages=[*find_packages(include=["nmt_export*"]), "nmt_export.presets"],
    package_dir={"nmt_export.presets": "hparams"},
    package_data={"": ["*.html", "*.json", "py.typed"]},
    install_requires=[
        # On 3.7 and 3.8 a fork brings its own TensorFlow, which may go by another name.
        'tensorflow>=1.15; python_version >= "3.9"',
        "numpy>=1.17",
        "sentencepiece>=0.1.91",
        "click>=8.0",
        "filelock>=3.4",
        "jinja2>=2.11",
        "requests>=2.20",
        "sacrebleu>=2.0",
        "tabulate>=0.8.9",
        "tqdm>=4.40",
        "typing_extensions>=4.0",
    ],
    extras_require={
        "serve": ["aiohttp>=3.9", "grpcio>=1.60", "protobuf>=5.26", "tensorflow-serving-api>=2.18"],
        "spark": ["pyspark>=3.5", "pandas>=2.0", "pyarrow>=15"],
        # The last release of tensorflow-addons works with TensorFlow up to 2.15.
        "addons": ["tensorflow-addons>=0.23", "tensorflow>=2.13,<2.16"],
        "test": ["pytest>=7", "hypothesis>=6", "subword-nmt>=0.3.8"],
        "dev": [
            "build",
            "mypy",
            "playwright",
            "ruff",
            "types-requests",
            "types-tabulate",
            "types-tqdm",
        ],
    },
    entry_points={"console_scripts": ["nmt-export = nmt_export.cli.main:main"]},
)
