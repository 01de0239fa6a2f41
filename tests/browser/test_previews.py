"""Pictures on pages have their true colours, and a comparison that fails says why."""

import numpy as np
import pyvips

from registry.models import Job
from tests.browser.support import expect_text, expect_title
from tests.engine.imaging.test_colour import managed
from tests.registry.support import encode, finish, opened


def test_a_thumbnail_and_a_suspects_preview_follow_the_profile(member, new_picture):
    inks = opened(new_picture()).convert("CMYK")
    upload = encode(inks, "JPEG", quality=95, icc_profile=pyvips.Image.profile_load("cmyk"))
    thumbnail = f"assets/{member.mark(upload)['asset']}/thumbnail/"
    suspect = member.job("lookups/", upload)["pictures"]["suspect"]

    for address in (thumbnail, suspect):
        shown = np.asarray(opened(member.api.get(address).content))
        assert np.abs((shown - managed(upload)).mean(axis=(0, 1))).max() < 1


def test_a_comparison_that_was_given_up_says_why(visit, member, new_picture):
    (copy,) = member.mark(new_picture())["copies"]
    job = finish(member.api, member.api.post(f"copies/{copy['id']}/comparison/"))
    failed = {"status": Job.Status.FAILED, "error_detail": "The disk is full."}
    Job.objects.filter(id=job["id"]).update(request={}, pictures={}, **failed)

    page = visit(member, f"/comparisons/{job['id']}/")

    expect_title(page, "picture.png")
    expect_text(page, "The comparison could not be drawn. The disk is full.")
