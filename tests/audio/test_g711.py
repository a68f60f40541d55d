import subprocess

import numpy as np
import pytest

from offhook.audio.g711 import MU_LAW
from tests.support import needs

EVERY_CODE = bytes(range(256))
EVERY_SAMPLE = np.arange(-32768, 32768).astype(np.int16)


def test_silence_and_the_extremes_have_the_standards_codes():
    samples = np.array([0, 32767, -32768], np.int16)
    assert MU_LAW.encode(samples) == b"\xff\x80\x00"


def test_every_sample_comes_back_within_half_a_step():
    back = MU_LAW.decode(MU_LAW.encode(EVERY_SAMPLE)).astype(int)
    assert (abs(back - EVERY_SAMPLE) <= abs(EVERY_SAMPLE.astype(int)) / 32 + 8).all()


@pytest.mark.peers
def test_sox_decodes_every_code_as_we_do():
    command = [needs.program("sox"), "-tul", "-r8000", "-c1", "-", "-ts16", "-"]
    assert subprocess.check_output(command, input=EVERY_CODE) == MU_LAW.decode(EVERY_CODE).tobytes()
