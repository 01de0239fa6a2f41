"""The engine keeps its tensors on the device that it is given."""

import numpy as np
import pytest
import torch

from benchmarks.disguises import bent, lettered_over
from tests.engine.desk import Desk
from tests.engine.judging.test_disguises import logo
from tests.engine.pretend_card import CARD, PretendCard
from tests.pictures import photo
from watermark_engine.retrieval.descriptors import encode_jpeg


def test_the_pretend_card_objects_to_what_a_real_one_would():
    with PretendCard():
        on_card = torch.ones(2, device=CARD) * 2
        assert (on_card.device, on_card.cpu().numpy().tolist()) == (CARD, [2, 2])
        with pytest.raises(RuntimeError):
            on_card + torch.ones(2)
        with pytest.raises(TypeError):
            on_card.numpy()


CASES = {
    "bent": (photo(1), True, bent),
    "lettered over and darkened": (photo(1), True, lambda p: lettered_over(p) // 2),
    "no reference": (photo(1), False, np.rot90),
    "transparent": (logo((255, 120, 0)), True, np.asarray),
    "scrap of a JPEG": (encode_jpeg(photo(2, 2400, 400), 90), True, lambda p: p[:, 900:1400]),
}


@pytest.mark.parametrize("case", CASES)
def test_marking_and_reading_mix_no_devices(case):
    (upload, keep_reference, edit), desk = CASES[case], Desk(device=str(CARD))
    with PretendCard():
        (copy,) = desk.mark("asset", upload, keep_reference=keep_reference)
        assert desk.names(edit(copy)) == {"asset/0"}
