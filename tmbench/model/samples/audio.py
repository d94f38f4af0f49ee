"""Reading a WAV file as the sample of an input. Nothing is resampled or cut."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.graph import Array, Tensor
from tmbench.model.samples.conversion import PCM_FULL_SCALE, describe

# libsndfile reads a file that is cut off without complaint, and only logs the length it promised.
_PROMISED_BYTES = re.compile(r"^data : (\d+) \(should be", re.MULTILINE)
# A writer to a pipe cannot go back to fill the length in, and leaves about 2 or 4 GiB there.
_UNKNOWN_LENGTH = 2**31 - 2**16


@dataclass(frozen=True)
class AudioFormat:
    rate: int  # in Hz
    pad: bool = False  # fill a short clip with silence
    spare: int = 0  # the frames that may be left over after a front end's last window


def read_wav(path: Path, tensor: Tensor, wanted: AudioFormat) -> tuple[Array, int]:
    """Returns 16-bit PCM values in the tensor's shape, and how many frames were left over."""
    frames, rate = _frames(path)
    channels = frames.shape[1]
    long_axes = [length for length in tensor.shape if length != 1]
    if tensor.dtype.kind == "b" or not (len(long_axes) == 1 or long_axes[1:] == [channels]):
        raise InputError(
            f"{path} is audio, but {describe(tensor)}. If that is a spectrogram, give the model "
            "that computes it with --front-end."
        )
    if len(long_axes) == 1 and channels > 1:
        raise InputError(
            f"{path} has {channels} channels, but {describe(tensor)}. Save it as mono."
        )
    if rate != wanted.rate:
        raise InputError(
            f"{path} has a rate of {rate:,} Hz, not {wanted.rate:,}. Resample it, or give "
            f"--sample-rate {rate} if the model was trained at that rate."
        )
    length = long_axes[0]
    short = len(frames) < length
    if (short and not wanted.pad) or len(frames) > length + wanted.spare:
        most = f" to {length + wanted.spare:,}" if wanted.spare else ""
        remedy = "--resize pad adds silence" if short else "Cut it to that length"
        other = (
            "Check --hop too."
            if wanted.spare
            else "If the input is a spectrogram, give the model that computes it with --front-end."
        )
        raise InputError(
            f"{path} has {len(frames):,} frames ({len(frames) / rate:.3g} s), but the model takes "
            f"{length:,}{most} ({length / rate:.3g} s). {remedy}. {other}"
        )
    clip = np.pad(frames[:length], ((0, max(length - len(frames), 0)), (0, 0)))
    return clip.reshape(tensor.shape), max(len(frames) - length, 0)


def _frames(path: Path) -> tuple[Array, int]:
    import soundfile

    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            frames = file.read(file.frames, always_2d=True)
            rate, log = file.samplerate, file.extra_info
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot read {path} as a WAV file: {error.error_string}") from None
    if (promised := _PROMISED_BYTES.search(log)) and 0 < int(promised[1]) < _UNKNOWN_LENGTH:
        raise InputError(f"{path} is cut off: its header promises {int(promised[1]):,} bytes.")
    if not frames.size:
        raise InputError(f"{path} holds no audio.")
    if not np.isfinite(frames).all():
        raise InputError(f"{path} holds NaN or infinity.")
    return frames * PCM_FULL_SCALE, rate
