#!/bin/sh
# Writes random passwords for docker-compose.yml to .env in the current folder: only those that it lacks.
set -eu
umask 077
touch .env
[ -z "$(tail -c 1 .env)" ] || echo >>.env
for name in BROKER_SERVICE_PASSWORD BROKER_SORTER_PASSWORD BROKER_TRACKER_PASSWORD BROKER_ADMIN_PASSWORD \
    STORE_PASSWORD CONSOLE_TOKEN HISTORY_PASSWORD GRAFANA_PASSWORD; do
    grep -Eq "^[[:space:]]*(export[[:space:]]+)?$name[[:space:]]*[=:]" .env ||
        echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >>.env
done
