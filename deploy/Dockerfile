# From the repository's root: docker build -f deploy/Dockerfile -t offhook .
FROM python:3.11-slim-bookworm AS build
# Add `phone` and `speech` to answer a telephone number.
ARG EXTRAS=cluster
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY requirements/pins.txt ./
COPY src src
RUN python -m venv /opt/offhook \
    && /opt/offhook/bin/pip install --no-cache-dir -c pins.txt ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/offhook offhook
COPY --from=build /opt/offhook /opt/offhook
ENV PATH=/opt/offhook/bin:$PATH
USER offhook
VOLUME /var/lib/offhook
# HTTP, then SIP and its audio as in compose.phone.yaml.
EXPOSE 8750 5060/udp 5060/tcp 5061/tcp 10000-10199/udp
ENTRYPOINT ["offhook"]
CMD ["serve", "--config", "/etc/offhook/offhook.toml"]
