"""Real files through a worker's children."""

from contextlib import closing

import numpy as np
import pytest
from django.conf import settings

from registry.confinement import messages
from registry.credentials import envelope
from registry.credentials.manifests import Declarations, new_binding
from registry.credentials.reading import read_credentials
from registry.errors import CredentialsError, DecoderCrashed
from tests.engine.imaging.laden import LADEN
from tests.engine.imaging.samples import FIELD, marked
from tests.registry.credentials.support import (
    JPEG,
    OURS,
    TRUST,
    Authority,
    foreign,
    listening,
    sign,
    time_stamper,
)
from watermark_engine.imaging.formats import Delivery
from workers import confined, untrusted
from workers.nursery import nursery


@pytest.fixture(scope="module", autouse=True)
def _closed():
    with closing(nursery):
        yield


def signed_in_a_child(upload=JPEG):
    with confined.signing(OURS, TRUST, upload, Declarations(), keep_gps=False) as signer:
        return signer.sign(JPEG, "image/jpeg", new_binding())


@pytest.mark.parametrize("name", LADEN)
def test_a_child_makes_the_same_copy_as_the_library(name):
    with confined.Upload(LADEN[name]) as picture:
        copy = picture.render(FIELD, Delivery())
    expected = marked(LADEN[name])
    assert (copy.data, copy.dropped) == (expected.data, expected.dropped)
    assert np.array_equal(copy.view, expected.view)


def test_warming_up_runs_to_its_end():
    *_, signed = untrusted.warm_up()
    assert signed.manifest in signed.data


def test_a_child_signs_with_a_key_that_it_is_not_sent(monkeypatch):
    sent, send = [], messages.send
    monkeypatch.setattr(messages, "send", lambda *a: sent.append(a[1]) or send(*a))

    signed = signed_in_a_child(foreign())

    assert read_credentials(signed.data, TRUST).state == "ours"
    assert (len(signed.summary["history"]), signed.notes) == (1, sign(upload=foreign()).notes)
    assert any(OURS.chain.encode() in data for data in sent)
    assert not any(OURS.private_key[-100:] in data for data in sent)


def test_a_child_cannot_have_a_report_signed():
    signing = confined.signing(OURS, TRUST, JPEG, Declarations(), keep_gps=False)
    with signing as signer, pytest.raises(DecoderCrashed):
        signer._sign_claim(envelope._canonical({"verdict": "attributed"}))


def test_a_child_reaches_the_time_stamp_server_through_its_worker(tmp_path, monkeypatch):
    time_stamp = time_stamper(Authority(), tmp_path)
    with listening(time_stamp, "application/timestamp-reply") as (url, requests):
        monkeypatch.setattr(settings, "TIMESTAMP_URL", f"{url}/stamp")
        assert signed_in_a_child().summary["signed_at"]
    assert requests == ["/stamp"]
    with listening() as (url, _), pytest.raises(CredentialsError, match="time-stamp server"):
        monkeypatch.setattr(settings, "TIMESTAMP_URL", url)
        signed_in_a_child()


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 4), (0, 8, 3), (11, 10, 3)])
def test_a_view_of_another_shape_than_was_asked_for_is_not_used(monkeypatch, shape):
    with confined.Upload(JPEG) as picture, pytest.raises(DecoderCrashed):
        monkeypatch.setattr(picture, "call", lambda *_: np.zeros(shape, np.uint8))
        picture.view(100)
