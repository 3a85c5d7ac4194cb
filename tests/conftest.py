import multiprocessing
import os

import gymnasium as gym
import pytest
import torch
from annotated import documents, save_tagger
from hypothesis import settings
from synthetic import FAST, REPLAY, VERBS, rows, save_encoder, stream, write_rows

import continual_re.envs  # noqa: F401
from continual_re.task_nets import Learner, RelationExtractor, load_encoder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The tests' matrices are too small to share between threads, here or in a subprocess.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
# Each worker of a SubprocVecEnv would take seconds to import these. It still imports our own code.
multiprocessing.set_forkserver_preload(["stable_baselines3", "sklearn.cluster"])


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTINUAL_RE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random BERT."""
    return save_encoder(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def encoder(tiny):
    return load_encoder(tiny)


@pytest.fixture(scope="session")
def learner(encoder):
    return Learner.of(encoder, REPLAY, torch.device("cpu"), cache=None)


@pytest.fixture
def model(tiny):
    """A model that knows three relations."""
    model = RelationExtractor(tiny, FAST, device="cpu")
    model.learn(rows(VERBS[:3], 40))
    return model


@pytest.fixture(scope="session")
def tagger(tiny, tmp_path_factory):
    """The folder of a tiny token classifier."""
    return save_tagger(tiny, tmp_path_factory.mktemp("tagger"))


@pytest.fixture(scope="session")
def news(tiny, tmp_path_factory):
    """The folder of a model that was taught documents."""
    model = RelationExtractor(tiny, FAST, device="cpu")
    model.learn(documents(40))
    model.save(folder := tmp_path_factory.mktemp("news"))
    return str(folder)


@pytest.fixture(scope="session")
def task_files(tmp_path_factory):
    """Three files of two relations each."""
    folder = tmp_path_factory.mktemp("tasks")
    return [write_rows(folder / f"{t}.jsonl", rows(VERBS[2 * t : 2 * t + 2], 30)) for t in range(3)]


@pytest.fixture
def make(tiny):
    """Makes an environment on synthetic tasks."""

    def make(data=None, recipe=REPLAY, **options):
        data = data or stream()
        return gym.make("ContinualRE-v0", data=data, recipe=recipe, encoder=tiny, **options)

    return make
