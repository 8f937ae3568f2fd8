import pytest

from gpupool.cli import login
from gpupool.errors import PoolError


def test_no_user_name_means_a_browser(monkeypatch, capsys):
    answers, shown = iter(["", " the-token "]), []

    def turn_away(pool, *request):
        shown.append(pool.token)
        raise PoolError("not accepted")

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *text, **options: next(answers))
    monkeypatch.setattr(login.ControlPlane, "get", turn_away)
    with pytest.raises(PoolError, match="not accepted"):
        login.login("head")
    assert shown == ["the-token"]
    assert "http://head:8470/sign-in/token" in capsys.readouterr().out


def test_a_browser_takes_no_user_name():
    with pytest.raises(PoolError, match="--browser takes no"):
        login.login("head", username="member", browser=True)
