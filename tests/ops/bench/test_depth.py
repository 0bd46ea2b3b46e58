"""The paper, kernels, million and soak benchmarks at a tiny size. No time is judged."""

import mmap
import shutil

import numpy as np
import psutil
import pytest
from rich.console import Console

from replik.core.errors import InputError
from replik.core.features import basis
from replik.core.features.content import Content
from replik.ops.bench import kernels, memory, million, million_report, paper, soak
from replik.ops.bench.filler import JITTER, Filler
from tests.ops.bench.pictures import write_shapes
from tests.services import quick_settings


def quietly(*_):
    pass


def text_of(renderable):
    console = Console(width=200)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), range(40))[0].parent


def test_paper_ranks_mild_copies_first_and_more_passes_cluster_better(folder, tmp_path):
    result = paper.run([folder], paper.Plan(pictures=12, queries=1, descriptors=2000), quietly)
    assert result.indexed == 12
    assert result.ranks["Blur"][0, 0].tolist() == [1, 1, 1]
    assert all(ranks[0, 0, -1] == 1 for ranks in result.ranks.values())
    kshifts, kmeans = result.curves.kshifts, result.curves.kmeans
    assert kshifts[30] < kshifts[1] < kmeans[1]
    assert kmeans[30] < kmeans[1]
    assert "Rotate and crop 45" in text_of(paper.render(result))
    paper.draw(result, tmp_path)
    assert "Worst rank" in (tmp_path / paper.RANKS_FIGURE).read_text()
    assert "over-sampled" in (tmp_path / paper.CLUSTERING_FIGURE).read_text()


def test_kernels_compare_like_with_like_and_meet_every_stage(folder):
    result = kernels.run([folder], pictures=2, descriptors=1000, seed=0, progress=quietly)
    assert all(200 < each.features < 410 for each in result.sift.values())
    assert all(result.stages.seconds.values()), "a stage that is never called has been renamed"
    assert result.race.kshifts[1].sum_of_squares <= result.race.kmeans[1].sum_of_squares
    assert "Scale space" in text_of(kernels.render(result))


def test_filler_keeps_the_features_spread_and_copies_no_picture(folder):
    donors = [Content.of(path.read_bytes()) for path in sorted(folder.iterdir())[:10]]
    filler = Filler(donors, seed=0)
    real, made = (
        basis.load().decode(np.concatenate([each.codes for each in contents]))
        for contents in (donors, map(filler.make, range(10)))
    )
    assert made.var(axis=0).sum() == pytest.approx(real.var(axis=0).sum(), rel=0.1)
    gaps = np.square(made[:100, None] - real).sum(axis=2).min(axis=1)
    assert np.median(gaps) == pytest.approx(JITTER * real.var(axis=0).sum(), rel=0.5)
    content, donor = filler.make(0), donors[0]
    assert Content.unpack(content.pack()).preview == donor.preview
    assert content.header.sha256 != filler.make(10).header.sha256
    assert (content.keypoints["x"] == donor.keypoints["x"]).mean() < 0.02
    nearest = np.square(made[1:100, None] - real).sum(axis=2).argmin(axis=1)
    assert (nearest < len(donor.codes)).mean() < 0.25


def test_million_measures_each_checkpoint_and_deletes_the_store(folder, tmp_path):
    plan = million.Plan(size=60, first=25, per_edit=1, scratch=tmp_path)
    *_, checkpoints = million.run([folder], plan, quietly)
    assert not list(tmp_path.iterdir())
    assert [each.pictures for each in checkpoints] == [25, 60]
    assert checkpoints[0].real == 25 < checkpoints[1].real <= 40
    assert all(each.default.rank_1 > 0.8 and each.no_copy.rank_1 == 0 for each in checkpoints)
    assert "Retrain, peak private MB" in text_of(million_report.render(checkpoints))
    million_report.draw(checkpoints, tmp_path / "plot.svg")
    assert "25 real" in (tmp_path / "plot.svg").read_text()


def test_million_refuses_a_disk_that_is_too_small(folder, tmp_path):
    plan = million.Plan(size=shutil.disk_usage(tmp_path).total, scratch=tmp_path)
    with pytest.raises(InputError, match="GB free"):
        next(million.run([folder], plan, quietly))


def test_private_memory_leaves_out_a_mapped_file(tmp_path):
    size, process = 64 << 20, psutil.Process()
    with (tmp_path / "file").open("w+b") as file:
        file.truncate(size)
        before = memory.private_bytes(process)
        with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as mapped:
            assert mapped.find(b"x") == -1
            assert memory.private_bytes(process) - before < size / 2


def test_soak_feeds_deletes_and_samples_every_quarter(folder, tmp_path):
    settings = quick_settings(tmp_path, workers=1, matching=False)
    result = soak.run([folder], settings, pictures=50, seed=0, progress=quietly)
    assert (result.fed, result.deleted, result.problems) == (50, 10, [])
    assert sorted(result.samples["supervisor"]) == [0, 1, 2, 3]
    assert "Store, kB a picture" in text_of(soak.render(result))
