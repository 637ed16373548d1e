import time

import pytest

from pointwright.cli.servers import outlive
from pointwright.errors import EngineError


@pytest.mark.parametrize(("flag", "cause"), [("--host=0.0.0.0", "POINTWRIGHT_API_KEY"), ("--replicas=2", "CUDA")])
def test_serve_refuses_before_it_looks_for_the_model(cli, flag, cause):
    run = cli("serve", "./nowhere", "--port=0", flag, env={"POINTWRIGHT_API_KEY": ""})
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1
    assert cause in line


def test_serve_outlives_its_engine_and_says_why_once(capsys, monkeypatch):
    class DeadEngine:
        checks = 0

        def check(self):
            self.checks += 1
            raise EngineError("It stopped.") if self.checks < 4 else KeyboardInterrupt

    monkeypatch.setattr(time, "sleep", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        outlive(DeadEngine())
    assert capsys.readouterr().err.count("It stopped.") == 1
