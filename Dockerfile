FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=$VERSION" -o /taierd ./cmd/taierd

# Tasks run in this image, so extend it with the programs that they need.
FROM debian:bookworm-slim
# PostgreSQL is for the embedded database. Its own default cluster is not wanted.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bash ca-certificates libcap2-bin tini postgresql-common \
 && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
 && apt-get install -y --no-install-recommends postgresql-15 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/taierd taierd \
 && useradd --uid 10002 --user-group --home-dir /var/lib/taierd-job taierd-job \
 && install -d -o taierd -g taierd -m 700 /var/lib/taierd /var/lib/taierd/work \
 && install -d -o taierd-job -g taierd-job -m 750 /var/lib/taierd-job \
 && install -d -g taierd -m 750 /etc/taierd /run/secrets
COPY --from=build /taierd /usr/local/bin/taierd
# The daemon's copy may change user, so jobs must not be able to run it.
RUN install -D -g taierd -m 750 /usr/local/bin/taierd /usr/local/libexec/taierd \
 && setcap cap_setuid,cap_setgid=ep /usr/local/libexec/taierd
USER 10001:10001
WORKDIR /var/lib/taierd/work
ENV TAIERD_DATA_DIR=/var/lib/taierd TAIERD_LISTEN=0.0.0.0:8090 TAIERD_JOB_USER=taierd-job
VOLUME /var/lib/taierd
EXPOSE 8090
HEALTHCHECK --start-period=60s --timeout=10s CMD ["taierd", "status"]
ENTRYPOINT ["tini", "--", "/usr/local/libexec/taierd"]
CMD ["serve"]
