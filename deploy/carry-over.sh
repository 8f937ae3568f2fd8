#!/bin/sh
# Copies the SQLite pool in GPUPOOL_HOME, if there is one, to the database of GPUPOOL_DATABASE_URL, once.
# The SQLite file stays. If the copy fails, so does this, and no server starts on an empty pool.
set -eu
cd "$GPUPOOL_HOME"
[ -e pool.sqlite3 ] && [ ! -e carried-over ] || exit 0

env -u GPUPOOL_DATABASE_URL -u GPUPOOL_REDIS_URL gpupool backup carrying.backup
gpupool restore carrying.backup
# Its nodes and users know it by its http:// address, which the proxy serves while plain-http is here.
touch plain-http carried-over
rm carrying.backup
