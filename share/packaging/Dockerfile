# From the top of the checkout: docker build -f share/packaging/Dockerfile -t oc .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make install DESTDIR=/installed

FROM debian:bookworm-slim
COPY --from=build /installed /
# OpenClaw's image runs as user 1000, and lets nobody else read its files.
RUN useradd --uid 1000 --create-home oc \
    && install -d -o oc -g oc /home/oc/.config /home/oc/.local /home/oc/.local/state
USER 1000
ENV HOME=/home/oc
WORKDIR /home/oc
# The settings and the ledger. Without them a new container loses its place.
VOLUME /home/oc
HEALTHCHECK --interval=1m CMD ["oc-monitor", "status"]
CMD ["oc-monitor", "run"]
