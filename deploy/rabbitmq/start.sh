#!/bin/sh
# Starts RabbitMQ with the users of definitions.json, whose passwords come from the environment.
set -eu
case "${BROKER_SERVICE_PASSWORD:?}${BROKER_SORTER_PASSWORD:?}${BROKER_TRACKER_PASSWORD:?}" in
*[!A-Za-z0-9_-]*)
    echo "Broker passwords go into URLs: use only letters, digits, '_' and '-'." >&2
    exit 1
    ;;
esac

export BROKER_DEFINITIONS="$HOME/definitions.json"
umask 077
sed -f - "$(dirname "$0")/definitions.json" >"$BROKER_DEFINITIONS" <<EOF
s/<service password>/$BROKER_SERVICE_PASSWORD/
s/<sorter password>/$BROKER_SORTER_PASSWORD/
s/<tracker password>/$BROKER_TRACKER_PASSWORD/
EOF
exec rabbitmq-server
