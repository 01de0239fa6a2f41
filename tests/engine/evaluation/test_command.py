import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from PIL import Image

from registry.cli import main
from tests.engine.evaluation.support import real_lpips
from tests.pictures import photo
from tests.tiny_pipeline import save_tiny_pipeline
from watermark_engine.evaluation import baselines
from watermark_engine.evaluation.edits import PLAIN

ODD_NAME = "[red]notes\x1b[2J.txt"


def evaluate(folder, options, *arguments):
    out = folder.parent / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("watermark_engine.evaluation.run.Lpips", real_lpips)
        words = ["evaluate", str(folder), "--out", str(out), *options.split(), *arguments]
        run = CliRunner().invoke(main, words, catch_exceptions=False)
    file = out / "evaluation.json"
    results = json.loads(file.read_text()) if file.exists() else None
    return SimpleNamespace(
        **vars(run), stdout=run.stdout, stderr=run.stderr, out=out, results=results
    )


def folder_of(parent, *sides):
    folder = parent / "pictures"
    folder.mkdir()
    for number, side in enumerate(sides):
        Image.fromarray(photo(number, side, side)).save(folder / f"{number}.png")
    return folder


def found(run, method, edit, level="strict"):
    return run.results["methods"][method]["thresholds"][level]["found"][edit]["count"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = folder_of(tmp_path_factory.mktemp("run"), 256)
    (folder / ODD_NAME).write_text("not a picture")
    return evaluate(
        folder,
        "--method nullguard-blind --method nullguard"
        " --edit clean --edit rotation --edit cheng20 --edit blur-curve",
    )


@pytest.mark.parametrize("method", ["nullguard", "nullguard-blind"])
def test_the_mark_is_faint_and_found_and_no_wrong_key_is(run, method):
    figures = run.results["methods"][method]
    assert 45 <= figures["psnr"]["mean"] < 60
    assert 0.99 < figures["ssim"]["mean"] < 1
    assert 0 < figures["lpips"]["mean"] < 0.03
    assert found(run, method, "clean") == found(run, method, "rotation") == 1

    strict = figures["thresholds"]["strict"]
    assert strict["unmarked"]["count"] == strict["wrong_keys"]["count"] == 0
    assert strict["wrong_keys"]["of"] == sum(figures["wrong_z"]["counts"]) >= 300
    assert figures["wrong_z"]["deviation"] == pytest.approx(1, abs=0.15)


def test_only_the_read_with_a_reference_gains_from_one(run):
    picture = run.results["pictures"]["0.png"]
    with_it, without = (method["readings"]["clean"]["z"] for method in picture.values())
    assert list(picture) == ["nullguard", "nullguard-blind"]
    assert with_it > 1.5 * without
    assert "an advantage that the other methods do not have" in run.stdout


def test_the_report_is_printed_and_saved_with_its_plots(run):
    assert run.exit_code == 0 and run.results["complete"]
    assert run.stdout == (run.out / "report.md").read_text()
    assert "| No edit | 100% (2–100) | 100% (2–100) |" in run.stdout
    assert "| Cheng20 | not run | not run |" in run.stdout
    assert "Cheng20: not run. It needs its weights, given with `--cheng20`." in run.stdout
    for plot in ("edits.png", "curves.png", "wrong-keys.png"):
        assert len(Image.open(run.out / plot).getcolors(10**6)) > 100


def test_an_unreadable_file_is_named_as_plain_text(run):
    assert list(run.results["skipped"]) == [ODD_NAME]
    assert "Skipped [red]notes [2J.txt: The file is not a picture" in run.stderr


def test_earlier_results_are_never_overwritten(run):
    again = evaluate(run.out.parent / "pictures", "")
    assert again.exit_code == 2 and "is not empty" in again.stderr
    assert again.results == run.results


def test_a_picture_that_a_method_refuses_is_a_miss(tmp_path):
    pytest.importorskip("imwatermark")
    run = evaluate(folder_of(tmp_path, 64, 256, 70), "--method DwtDctSvd --edit clean --limit 2")
    assert "DwtDctSvd refused 0.png" in run.stderr
    assert run.results["methods"]["dwtdctsvd"]["refused"] == 1
    assert run.stdout.count("| No edit | 50% (1–99) |") == 2
    assert "| Test | 30 of 32 bits |" in run.stdout and "| Test | 24 of 32 bits |" in run.stdout


def test_what_was_finished_outlives_an_interruption(tmp_path, monkeypatch):
    def stop_at_the_second(pixels, seed):
        if len(pixels) == 130:
            raise KeyboardInterrupt
        return pixels

    monkeypatch.setitem(PLAIN, "clean", stop_at_the_second)
    options = "--method nullguard --method nullguard-blind --preset subtle --edit clean"
    run = evaluate(folder_of(tmp_path, 128, 130), options)
    assert run.exit_code == 1 and "stopped early" in run.stdout
    assert list(run.results["pictures"]) == ["0.png"] and not run.results["complete"]
    assert "NullGuard no reference: not run." in run.stdout


def test_the_published_method_runs_from_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr("watermark_engine.published.verification.STEPS", 2)
    checkpoint = str(save_tiny_pipeline(tmp_path / "checkpoint"))
    run = evaluate(
        folder_of(tmp_path, 64), "--method published --edit jpeg --checkpoint", checkpoint
    )
    paper = run.results["methods"]["published"]["thresholds"]["paper"]
    assert (paper["false_match"], paper["wrong_keys"]["of"]) == (0.05, 8)
    reading = run.results["pictures"]["0.png"]["published"]["readings"]["jpeg"]
    assert found(run, "published", "jpeg", "paper") == (reading["z"] > 1.645)


def test_a_missing_baseline_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imwatermark", None)
    baselines.load.cache_clear()
    run = evaluate(folder_of(tmp_path, 64), "--method rivagan --edit clean")
    assert run.exit_code == 1 and "make baselines" in run.stderr
    assert not run.out.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "no picture that can be read"),
        ("--method published", "--checkpoint"),
        ("--edit jpeg --skip table", "Every edit is skipped"),
        ("--device gpu", "The device gpu cannot be used"),
    ],
)
def test_a_run_that_cannot_work_names_the_cause(tmp_path, options, cause):
    run = evaluate(folder_of(tmp_path), options)
    assert run.exit_code != 0 and cause in run.stderr


def test_help_imports_neither_torch_nor_django():
    script = (
        "import sys; from registry.cli import main;"
        "main(['evaluate', '--help'], standalone_mode=False);"
        "sys.exit('torch' in sys.modules or 'django' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"--checkpoint" in shown.stdout
