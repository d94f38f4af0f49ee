"""No pass changes what a public model answers."""

import pytest

import tmbench
from tests.support import needs
from tmbench.base.errors import InputError

MODELS = sorted(str(p.relative_to(needs.SHARED)) for p in needs.SHARED.glob("*models/**/*.tflite"))


@pytest.mark.full
@pytest.mark.parametrize("file", MODELS)
def test_a_build_without_passes_gives_the_same_outputs(file):
    def run(*no_pass):
        return tmbench.run(
            needs.shared(file), target="x86", samples=3, iterations=1, no_pass=no_pass
        )

    try:
        plain = run("all")
    except InputError as refusal:
        with pytest.raises(InputError):  # else the passes' work would go uncompared
            run()
        pytest.skip(str(refusal))
    optimized = run()
    assert plain.output_crc32
    assert optimized.output_crc32 == plain.output_crc32
    assert optimized.next_output_crc32 == plain.next_output_crc32
    assert optimized.verified == plain.verified
