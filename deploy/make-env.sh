#!/bin/sh
# Writes random passwords for docker-compose.yml to .env in the current folder. It never replaces that file.
set -euC
umask 077
for name in BROKER_SERVICE_PASSWORD BROKER_SORTER_PASSWORD BROKER_TRACKER_PASSWORD STORE_PASSWORD CONSOLE_TOKEN \
    HISTORY_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >.env
