FROM python:3.15-slim AS build
WORKDIR /app
COPY pyproject.toml requirements.lock README.md ./
COPY shared shared
COPY services services
RUN python -m venv venv
RUN venv/bin/pip install --quiet --no-cache-dir --constraint requirements.lock .
# Numba compiles now rather than in every new container.
RUN venv/bin/python -c "from mailprint.retrieval.lookup import warm_up; warm_up()"

FROM python:3.15-slim
RUN groupadd --gid 10001 mailprint && useradd --create-home --uid 10001 --gid 10001 mailprint \
    && install -d -o mailprint -m 700 /var/cache/mailprint \
    && install -d -o mailprint -g mailprint -m 750 /var/lib/mailprint-tls
# Numba uses its cache only where it may write.
COPY --from=build --chown=mailprint /app/venv /app/venv
ENV PATH=/app/venv/bin:$PATH \
    MAILPRINT_CACHE_DIR=/var/cache/mailprint \
    MAILPRINT_CONSOLE_HOST=0.0.0.0 \
    MAILPRINT_METRICS_HOST=0.0.0.0 \
    MAILPRINT_METRICS_PORT=9100
USER 10001
ENTRYPOINT ["mailprint"]
