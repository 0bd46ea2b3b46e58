# Build it from the repository's root: docker build --file ops/Dockerfile .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/replik && /opt/replik/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
# A new named volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 replik \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /var/lib/replik replik \
    && install --directory --owner replik --group replik --mode 700 /var/lib/replik /var/cache/replik
COPY --from=build /opt/replik /opt/replik
ENV PATH=/opt/replik/bin:$PATH
ENV REPLIK_DATA=/var/lib/replik
ENV REPLIK_CACHE=/var/cache/replik
USER 10001:10001
HEALTHCHECK --interval=30s --timeout=25s --start-period=10m CMD ["replik", "health", "--here"]
CMD ["replik", "up"]
