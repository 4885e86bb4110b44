# From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=$(git describe --tags --always) -t quern .

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN go build -ldflags "-w -X main.release=${VERSION}" -o /quern ./cmd/quern

# The SQL parser is C, so the binary needs the C library that it was built against.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN useradd --uid 10001 --no-create-home quern \
    && install -d -o quern -g quern /var/lib/quern /data /exports
COPY deploy/quern.yaml /etc/quern/quern.yaml
COPY --from=build /quern /usr/local/bin/quern
USER 10001
# PostgreSQL, Flight SQL, workers' registration, HTTP, exchange, DataNode, Raft, containers.
EXPOSE 5432 32010 32011 32013 32080 32020 32021 32022 32023 32024
ENTRYPOINT ["quern"]
CMD ["--help"]
