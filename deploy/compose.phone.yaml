# One node that answers a SIP trunk, with its ports published. docs/carriers.md has the settings.
#   TRUNK_PASSWORD=… docker compose -f compose.phone.yaml up --build
# In offhook.toml, leave out `database` and `nats`. Under [phone], set `listen` to 0.0.0.0 and one of
# the SIP ports below, `rtp_ports = [10000, 10199]`, and `public_address` to this host's.
name: offhook-phone

services:
  node:
    build: { context: .., dockerfile: deploy/Dockerfile, args: { EXTRAS: "phone,speech" } }
    restart: unless-stopped
    stop_grace_period: 135s # `drain_seconds`, and time to close
    environment:
      TRUNK_PASSWORD: ${TRUNK_PASSWORD:-}
    ports:
      - 127.0.0.1:8750:8750 # for your TLS proxy
      - 5060:5060/udp
      - 5060:5060/tcp
      - 5061:5061/tcp
      - 10000-10199:10000-10199/udp
    volumes:
      - ./offhook.toml:/etc/offhook/offhook.toml:ro
      # - ./sip.pem:/etc/offhook/sip.pem:ro  # `certificate`, readable by user 10001
      - state:/var/lib/offhook

volumes: { state: {} }
