"""The same passes on threads and on a real cluster of worker processes, on loopback."""

import os
import pickle
import signal
import socket
from pathlib import Path

import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.engine import cluster, columns
from fastpsr.support import progress
from tests.conftest import misfitting, speaker_trials
from tests.io.embeddings.scoring import voices
from tests.io.test_matrices import bosaris
from tests.protocols.tandem_oracle import SASV, as_scores, three_classes

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore:some DCFs rest"),
]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def dev(monkeypatch):
    """Two systems in three shards of several blocks, with speakers, weights and conditions."""
    monkeypatch.setattr(columns, "BLOCK_VALUES", 4000)
    Path("dev").mkdir()
    for i in range(3):
        raw, labels, speakers = speaker_trials(i, 30, 5000, 2)
        conditions = {"g": np.arange(5000) % 2, "h": np.arange(5000) // 2500}
        scores = Scores.from_labels(
            raw, labels, 1.0 + raw[:, 0] % 1, speakers, conditions=conditions
        )
        fastpsr.save(scores, f"dev/{i}.h5")
    return fastpsr.load("dev")


@pytest.mark.long
def test_every_executor_gives_the_same_answers(client, dev):
    one = dev.system(0)

    def answers(**how):
        fusion, model = fastpsr.fit(dev, "1.3,2", **how), fastpsr.fit(one, by="g", elub=True, **how)
        results = [
            fusion,
            model,
            fastpsr.fit(one.where(g=1), "pav", drop_invalid=True, **how),
            fastpsr.evaluate(dev.equalize("g", "h"), fusion, bootstrap=70, **how),
            fastpsr.evaluate(one, model, elub=True, protocol="sre12", **how),
            fastpsr.sweep(one, one, taus=[0, -1], **how),
            fastpsr.select(one, priors=[0.1], rules=["brier"], taus=[0], folds=4, **how),
            fastpsr.compare(dev, bootstrap=70, **how),
        ]
        value, gradient = fastpsr.objective(dev, [0.5, 0.5], 0.0, **how)
        others = fastpsr.pav(one, **how).llr, fastpsr.curves(one, **how)._roc, gradient, value
        facts = fastpsr.describe(dev, **how), fastpsr.elub(one, **how)
        return [each.to_dict() for each in results], [np.asarray(x).tolist() for x in others], facts

    assert answers(threads=3) == answers(executor=client)


@pytest.mark.long
def test_matrices_and_many_groups_are_read_in_place_by_workers(client, dev):
    rng = np.random.default_rng(0)
    key = rng.choice(np.array([1, -1, -1, 0], "i1"), (60, 80))
    ids = [
        np.array([f"{side}{i}" for i in range(n)]) for side, n in zip("ab", key.shape, strict=True)
    ]
    rows, across = map(rng.permutation, key.shape)
    bosaris("m.h5", *ids, scores=rng.normal(key, 2), score_mask=np.abs(key))
    bosaris("k.h5", ids[0][rows], ids[1][across], trial_mask=key[rows][:, across])
    matrix = fastpsr.load("m.h5", key="k.h5")
    assert fastpsr.fit(matrix, executor=client) == fastpsr.fit(matrix)
    for scores, by in ((matrix.where(enrol=ids[0][:5]), "enrol"), (dev.system(0), "g,h")):
        there, here = (fastpsr.evaluate(scores, by=by, executor=how) for how in (client, None))
        assert len(here.groups) > 3
        for value, group in here.groups.items():
            assert there.groups[value].result.metrics == pytest.approx(group.result.metrics, 1e-12)


@misfitting
def test_workers_get_paths_and_the_client_reads_no_score(client, monkeypatch):
    fastpsr.simulate("s.h5", 3_000_000)
    scores = fastpsr.load("s.h5")
    expected = fastpsr.fit(scores)
    assert len(pickle.dumps([table.portable() for table in scores._source])) < 2000
    monkeypatch.setattr(fastpsr.engine.files, "map_bytes", None)
    assert fastpsr.fit(scores, executor=client) == expected


def test_the_command_line_takes_an_address(client, dev, cli):
    words = "fit", "dev", "-o", "m.json", "--json"
    assert cli(*words, "--scheduler", client.scheduler.address).json == cli(*words).json


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_scheduler_that_is_not_there_is_named(dev, cli):
    import dask

    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        ours.bind(("127.0.0.1", 0))  # it never listens
        address = "tcp://{}:{}".format(*ours.getsockname())
        outcome = cli("info", "dev", "--scheduler", address)
    assert (outcome.code, f"cannot reach a Dask scheduler at {address}" in outcome.err) == (2, True)


def test_a_file_that_a_worker_cannot_see_is_named(client, dev):
    Path("dev/1.h5").rename("elsewhere.h5")
    with pytest.raises(InputError, match=r"on the worker at .*cannot read dev/1\.h5"):
        fastpsr.fit(dev, executor=client)


def test_compressed_files_travel_and_scores_in_memory_do_not(client):
    raw, labels, _ = speaker_trials()
    with h5py.File("z.h5", "w") as file:
        file.create_dataset("scores", data=raw, compression="gzip")
        file["labels"] = labels
    scores = fastpsr.load("z.h5")
    assert fastpsr.evaluate(scores, executor=client) == fastpsr.evaluate(scores)
    with pytest.raises(InputError, match="fastpsr import"):
        fastpsr.fit(Scores.from_labels(raw, labels), executor=client)
    with pytest.raises(InputError, match=r"dask\.distributed\.Client"):
        fastpsr.fit(scores, executor=4)


@pytest.mark.long
def test_a_worker_killed_during_a_fit_changes_nothing(client, dev):
    expected, victims = fastpsr.fit(dev, "brier"), list(client.run(os.getpid).values())[:1]

    def kill(activity, fraction):
        if "pass 2" in activity and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    token = progress.listener.set(kill)
    try:
        assert fastpsr.fit(dev, "brier", executor=client) == expected
    finally:
        progress.listener.reset(token)
    assert not victims
    client.wait_for_workers(2)


@misfitting
def test_embeddings_are_scored_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 4000)
    monkeypatch.setattr(cluster, "_MOST_INLINE", 1000)
    x, _, who = voices(n=200)
    scores = Scores.from_embeddings(x, speakers=who, cohort=voices(1)[0], top=9)
    assert fastpsr.fit(scores, executor=client) == fastpsr.fit(scores)


def test_a_worker_refuses_a_store_whose_scores_have_changed(client):
    fastpsr.simulate("s.h5", 3_000_000)
    with Path("s.h5").open("rb+") as stream:
        stream.seek(7_000_000)
        stream.write(bytes(4096))
    with pytest.raises(InputError, match=r"on the worker.*s\.h5 is damaged"):
        fastpsr.describe(fastpsr.load("s.h5"), executor=client)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_workers_give_the_same_tandem_fusion_and_t_eer(client, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 4000)
    raw, labels = three_classes(n=20_000)
    named = {"asv-score": raw[:, 0], "cm-score": raw[:, 1]}
    fastpsr.save(as_scores(raw, labels), "two.h5")
    fastpsr.save(as_scores(raw.sum(axis=1), labels, **named), "fused.h5")
    two, fused = fastpsr.load("two.h5"), fastpsr.load("fused.h5")

    def answers(**how):
        model = fastpsr.fit(two, shape="tandem", protocol=SASV, **how)
        results = [fastpsr.evaluate(*own, protocol=SASV, **how) for own in ((two, model), (fused,))]
        assert results[0].t_eer == results[1].t_eer > 0
        return [each.to_dict() for each in (model, *results)]

    assert answers(threads=3) == answers(executor=client)
