"""A sweeper and a launcher. Hydra loads plugins only from the namespace package `hydra_plugins`."""

from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from hydra._internal.core_plugins import basic_launcher, basic_sweeper
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus

from topicseg.runtime.errors import TopicsegError
from topicseg.runtime.parallel import map_in_parallel

type Batch = Sequence[Sequence[str]]  # the overrides of each job


class GroupValidatingSweeper(basic_sweeper.BasicSweeper):
    """Hydra's sweeper, which composes one job per combination of config groups before launching.

    Hydra composes every job there, on one core. Only the choices of groups decide which keys exist.
    """

    def validate_batch_is_legal(self, batch: Batch) -> None:
        assert self.hydra_context is not None
        loader, jobs = self.hydra_context.config_loader, {}
        keys = {word: word.lstrip("+~").partition("=")[0] for job in batch for word in job}
        groups = {key for key in {*keys.values()} if loader.get_group_options(key.split("@")[0])}
        for job in batch:
            jobs[tuple(word for word in job if keys[word] in groups)] = job
        super().validate_batch_is_legal(list(jobs.values()))


class PoolLauncher(basic_launcher.BasicLauncher):
    """Hydra's basic launcher on every core. On Linux, workers inherit the imports and kernels."""

    def launch(self, job_overrides: Batch, initial_job_idx: int) -> Sequence[JobReturn]:
        """Run the jobs. Raises BrokenProcessPool if a worker is killed, as joblib does."""
        run_job = partial(self._run_job, Singleton.get_state())
        try:
            return list(map_in_parallel(run_job, enumerate(job_overrides, initial_job_idx)))
        except TopicsegError as error:
            if isinstance(error.__context__, BrokenProcessPool):
                raise error.__context__ from None
            raise

    def _run_job(self, hydra_state: Any, job: tuple[int, Sequence[str]]) -> JobReturn:
        Singleton.set_state(hydra_state)  # a spawned worker starts without it
        index, overrides = job
        [result] = super().launch([overrides], index)
        # This raises a job's exception, and omits its configs, which are slow to pickle.
        return JobReturn(status=JobStatus.COMPLETED, _return_value=result.return_value)
