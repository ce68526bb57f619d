"""Sound and speech."""

import contextlib
import io
from typing import Iterator

from .table import step, use


@step("soundfile", "file", needs="numpy")
def _soundfile() -> None:
    use("soundfile").write(io.BytesIO(), use("numpy").zeros(16), 8000, format="WAV")


@contextlib.contextmanager
def _nothing_compiled() -> Iterator[None]:
    """librosa has Numba compile as it is imported, which takes half a minute with no cache."""
    numba = use("numba")
    names = ("vectorize", "guvectorize")
    kept = {name: getattr(numba, name) for name in names}
    numba.guvectorize = lambda *_, **__: lambda function: function
    numba.vectorize = lambda *_, **__: use("numpy").vectorize
    try:
        yield
    finally:
        vars(numba).update(kept)


@step("librosa", "spectrogram", needs="numba")
def _librosa() -> None:
    librosa, silence = use("librosa"), use("numpy").zeros(4096, "float32")
    with _nothing_compiled():
        librosa.feature.melspectrogram(y=silence, sr=22050)


@step("torchaudio", "spectrogram", needs="torch")
def _torchaudio() -> None:
    use("torchaudio").transforms.MelSpectrogram(n_mels=8)(use("torch").ones(1, 800))


@step("whisper", "spectrogram", needs="torch")
def _whisper() -> None:
    use("whisper").log_mel_spectrogram(use("torch").ones(800))


@step("faster_whisper", "spectrogram")
def _faster_whisper() -> None:
    use("faster_whisper.feature_extractor").FeatureExtractor()(use("numpy").ones(800, "float32"))
