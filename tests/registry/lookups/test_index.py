"""A starting worker loads its index from stored entries, and remakes those that it cannot use."""

import pytest

from registry.models import Asset, IndexEntry
from registry.services.library import entries
from tests.registry.support import unreadable
from workers.search import IndexCache


@pytest.fixture
def asset(member, new_picture):
    return Asset.objects.get(id=member.mark(new_picture())["asset"])


def is_indexed(asset, cache=None):
    return (cache or IndexCache()).current().picture_with(str(asset.id)) is not None


SPOILERS = {
    "missing": lambda asset: IndexEntry.objects.filter(asset=asset).delete(),
    "altered": lambda asset: IndexEntry.objects.filter(asset=asset).update(sealed=bytes(100)),
    "of another release": lambda asset: entries.replace(str(asset.id), bytes(100)),
}


def test_a_starting_worker_reads_no_descriptors(asset, monkeypatch):
    monkeypatch.setattr(entries, "ROWS_AT_ONCE", 2)
    with unreadable(asset.descriptors):
        assert is_indexed(asset)


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_an_entry_that_cannot_be_used_is_made_again_and_kept(asset, spoil):
    spoil(asset)
    assert is_indexed(asset)
    with unreadable(asset.descriptors):
        assert is_indexed(asset)


def test_an_asset_with_neither_is_reported_until_its_file_is_restored(asset):
    SPOILERS["missing"](asset)
    cache = IndexCache()
    with unreadable(asset.descriptors):
        assert not is_indexed(asset, cache)
        assert str(asset.id) in cache.damaged
    assert is_indexed(asset, cache)
    assert str(asset.id) not in cache.damaged


def test_an_entry_does_not_outlive_its_asset(asset, member):
    cache = IndexCache()
    assert is_indexed(asset, cache)
    member.api.delete(f"assets/{asset.id}/").raise_for_status()

    entries.replace(str(asset.id), b"made just before the deletion")

    assert not IndexEntry.objects.filter(asset=asset).exists()
    assert not is_indexed(asset, cache)
