import psycopg
import pytest

from tests.control.live.test_serve import failure

POSTGRESQL, REDIS = "postgresql://pool:hunter2@127.0.0.1:1/pool", "redis://:hunter2@127.0.0.1:1"


@pytest.mark.parametrize(
    ("arguments", "database", "redis", "cause"),
    [
        ([], POSTGRESQL, "", "go together"),
        (["--workers", "2"], "", "", "on SQLite the server is one process"),
        ([], "mysql://pool:hunter2@127.0.0.1/pool", REDIS, "GPUPOOL_DATABASE_URL is not a URL like"),
        ([], "postgresql://pool:hunter2/x@127.0.0.1/pool", REDIS, "percent-encode"),
        ([], POSTGRESQL.removesuffix("pool"), REDIS, "names no database"),
        ([], POSTGRESQL, "127.0.0.1:1", "GPUPOOL_REDIS_URL is not a URL like"),
        ([], POSTGRESQL, f"{REDIS}?ssl=true", "GPUPOOL_REDIS_URL has a wrong option"),
        ([], f"{POSTGRESQL}?ssl=true", REDIS, 'invalid connection option "ssl"'),
    ],
)
def test_a_wrong_choice_of_stores_is_named_without_its_password(tmp_path, arguments, database, redis, cause):
    line = failure(
        tmp_path, "--port", "0", *arguments, GPUPOOL_DATABASE_URL=database, GPUPOOL_REDIS_URL=redis
    )
    assert cause in line
    assert "hunter2" not in line


def test_a_database_that_is_not_in_utf_8_is_refused(postgres, redis, tmp_path):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    url = f"{postgres.url.rpartition('/')[0]}/latin"
    assert "LATIN1" in failure(tmp_path, "--port", "0", GPUPOOL_DATABASE_URL=url, GPUPOOL_REDIS_URL=redis.url)
