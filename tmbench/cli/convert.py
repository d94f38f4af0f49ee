"""`tmbench convert`."""

import sys
from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.destinations import STDOUT, check_files, refuse_model
from tmbench.cli.options import options_of, section
from tmbench.cli.output import write_output
from tmbench.options.converting import ConvertOptions, RewriteOptions
from tmbench.options.inputs import SampleOptions

_EXAMPLES = """\b
Examples:
  tmbench convert keras_model.tflite -o model.tflite
  tmbench convert vww.tflite -o vww64.tflite --shape 1x64x64x3 --io int8
  tmbench convert float.tflite -o int8.tflite --quantize --input samples.npy
  tmbench convert model.onnx -o model.tflite
"""


@shared.command(_EXAMPLES)
@click.argument("model", type=shared.FILE)
@section(
    "Result",
    shared.single_option(
        "--output",
        "-o",
        metavar="OUT",
        help="Where to write the new model.",
        type=shared.FILE,
        required=True,
    ),
    shared.option(
        "--json", "FILE", "Save the report as JSON; - means standard output.", type=shared.FILE
    ),
)
@section("Changes", *options_of(RewriteOptions))
@section("Samples", *options_of(SampleOptions))
def command(model: str, output: str, json: str | None, **options: Any) -> None:
    """Rewrite MODEL into a .tflite model that TFLM runs correctly, and list what changed.

    MODEL is a .tflite or an .onnx file. The new model is compared with MODEL, and is written
    only if the two agree.
    """
    import msgspec

    from tmbench.converter import text
    from tmbench.loading import convert

    settings = ConvertOptions(**shared.given(options, ConvertOptions))
    if output == STDOUT:
        raise click.UsageError("-o needs the name of a file.")
    refuse_model("--json", json)
    samples = [path for spec in settings.input for path in (spec, spec.partition("=")[2]) if path]
    check_files(
        {"-o": output, "--json": json}, [model, settings.labels, *settings.classes, *samples]
    )
    conversion = convert(model, output, settings)
    if json:
        write_output(json, msgspec.json.format(msgspec.json.encode(conversion)) + b"\n")
    click.echo(text.render(conversion), nl=False, err=json == STDOUT)
    sys.exit(0 if conversion.status == "passed" else 1)
