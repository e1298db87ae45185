import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent


def listed(name):
    """Requirements that runtime/pyproject.toml shares."""
    lines = (HERE / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def on_pythons(first, last, requirements):
    """On any other Python pip refuses the extra, by a version that names the ones to use."""
    fits, others = f'python_version >= "{first}"', f'python_version < "{first}"'
    if last:
        fits += f' and python_version <= "{last}"'
        others += f' or python_version > "{last}"'
    span = f"{first}.to.{last}" if last else f"{first}.or.later"
    name = re.match(r"[\w-]+", requirements[0]).group()
    return [
        *(f"{requirement}; {fits}" for requirement in requirements),
        f"{name}==0+this.extra.needs.python.{span}; {others}",
    ]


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
    package_data={"": ["**/*.css", "**/*.html", "**/*.js", "**/*.json", "**/*.txt", "py.typed"]},
    install_requires=[
        # On 3.7 and 3.8 a fork brings its own TensorFlow, which may go by another name.
        'tensorflow>=1.15; python_version >= "3.9"',
        'numpy<2.6; python_version >= "3.9"',  # TensorFlow 2.22 cannot be imported with 2.6
        "plotly>=5.15",
        "sacremoses>=0.0.53",
        *listed("base"),
    ],
    extras_require={
        "onnx": on_pythons("3.10", None, ["onnx>=1.17", *listed("onnxruntime")]),
        "serve": on_pythons(
            "3.9",
            None,
            [
                "tensorflow-serving-api>=2.18",
                "grpcio>=1.64",
                "grpcio-health-checking>=1.64",
                "protobuf>=5.26.1",
                *listed("rest"),
            ],
        ),
        "spark": on_pythons("3.9", None, ["pyspark>=3.5", "pandas>=2.2", "pyarrow>=18"]),
        # The last release of tensorflow-addons works with TensorFlow up to 2.15.
        "addons": on_pythons("3.9", "3.11", ["tensorflow-addons>=0.23", "tensorflow>=2.13,<2.16"]),
        "test": ["pytest>=7", "pytest-xdist>=3", "hypothesis>=6", "subword-nmt>=0.3.8"],
        "dev": [
            "build",
            "mypy",
            "playwright",
            "psutil",
            "pyspark[connect]",
            "ruff",
            "types-requests",
            "types-tabulate",
            "types-tqdm",
        ],
    },
    entry_points={"console_scripts": ["nmt-export = nmt_export.cli.main:main"]},
)
