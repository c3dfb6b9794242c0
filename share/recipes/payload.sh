#!/bin/sh
# Run the probe every 5 minutes, and post what changed. No model is called.
exec openclaw automations add --name probe-payload --every "${EVERY:-5m}" \
    --command-argv "[\"oc-gate\", \"--name\", \"probe\", \"--output\", \"payload\", \"--\", \"$HOME/probe.sh\"]" "$@"
