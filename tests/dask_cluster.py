"""A real `dask scheduler` and real `dask worker` processes, on loopback."""

import sys
from contextlib import ExitStack

from processes import free_ports, kill, running, wait_for

_QUIET = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class DaskCluster(ExitStack):
    """Each process has a folder of its own for all its files. All are killed at the end."""

    def __init__(self, folder, protocol="tcp", **environment):
        super().__init__()
        self._folder, self._environment, self._count = folder, environment, 0
        self._protocol, (self._port,) = protocol, free_ports(1)
        self.address = f"{protocol}://127.0.0.1:{self._port}"
        self.workers = []

    def start(self, n_workers=2):
        self.scheduler = self._run("scheduler", "--port", self._port, "--protocol", self._protocol)
        wait_for(lambda: "Scheduler at" in self.scheduler.log.read_text(), self.scheduler)
        self.add_workers(n_workers)
        return self

    def add_workers(self, count, **environment):
        command = "worker", self.address, "--nthreads", 1, "--no-nanny"
        new = [self._run(*command, **environment) for _ in range(count)]
        for worker in new:
            wait_for(lambda log=worker.log: "Registered to" in log.read_text(), worker)
        self.workers += new

    def kill_worker(self):
        kill(self.workers.pop(0))

    def _run(self, *arguments, **environment):
        self._count += 1
        own = self._folder / f"{arguments[0]}-{self._count}"
        own.mkdir(parents=True)
        command = [sys.executable, "-m", "dask", *arguments, *_QUIET]
        environment = {**self._environment, **environment, "TMPDIR": own}
        return self.enter_context(running(command, own / "log", cwd=own, **environment))
