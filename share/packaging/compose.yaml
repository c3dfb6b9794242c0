# oc beside OpenClaw's container. Build the image as the Dockerfile says, copy this file to
# OpenClaw's directory as docker-compose.override.yml, and run there:
#
#   docker compose run --rm oc oc-monitor setup
#   docker compose run --rm oc oc-monitor setup --gateway ws://openclaw-gateway:18789
#   docker compose up -d oc
services:
  oc:
    image: oc
    init: true
    # The monitor gets this long to deliver what it has read.
    stop_grace_period: 30s
    restart: unless-stopped
    environment:
      OC_HOST: openclaw
      OPENCLAW_STATE_DIR: /home/node/.openclaw
      # The gateway has no TLS on the containers' own network. oc does not share the gateway's
      # network namespace, since it would lose its network just when the gateway dies.
      OPENCLAW_ALLOW_INSECURE_PRIVATE_WS: "1"
      TZ: ${TZ:-UTC}
    volumes:
      - oc-home:/home/oc
      # oc changes nothing here, but SQLite needs to make its -shm file even for a reader.
      - ${OPENCLAW_CONFIG_DIR:-${HOME}/.openclaw}:/home/node/.openclaw

volumes:
  oc-home:
