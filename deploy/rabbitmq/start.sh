#!/bin/sh
# Starts RabbitMQ with the users of definitions.json, whose passwords come from the environment.
set -eu
case "${BROKER_SERVICE_PASSWORD:?}${BROKER_SORTER_PASSWORD:?}${BROKER_TRACKER_PASSWORD:?}${BROKER_ADMIN_PASSWORD:?}" in
*[!A-Za-z0-9_-]*)
    echo "Broker passwords go into URLs: use only letters, digits, '_' and '-'." >&2
    exit 1
    ;;
esac

# The four work queues share the free space, and each takes up to twice its size on disk.
queue_bytes=$(($(df -Pk "$HOME" | awk 'NR == 2 {print $4}') * 1024 / 12))

export BROKER_DEFINITIONS="$HOME/definitions.json"
umask 077
sed -f - "$(dirname "$0")/definitions.json" >"$BROKER_DEFINITIONS" <<EOF
s/<service password>/$BROKER_SERVICE_PASSWORD/
s/<sorter password>/$BROKER_SORTER_PASSWORD/
s/<tracker password>/$BROKER_TRACKER_PASSWORD/
s/<admin password>/$BROKER_ADMIN_PASSWORD/
s/"max-length-bytes": [0-9]*/"max-length-bytes": $queue_bytes/
EOF
exec rabbitmq-server
