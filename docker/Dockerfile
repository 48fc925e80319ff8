# From the repository's root: docker build -f docker/Dockerfile -t boardlog .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/boardlog ./cmd/boardlog && mkdir /out/data /out/files

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/boardlog /usr/local/bin/boardlog
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/files /files
USER 65532:65532
WORKDIR /data
VOLUME /data
# Temporary files can be as large as the board index, so they go on the volume too.
ENV PATH=/usr/local/bin TMPDIR=/data BOARDLOG_DATA=/data BOARDLOG_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=3s --start-period=60s CMD ["boardlog", "health"]
ENTRYPOINT ["boardlog"]
CMD ["serve"]
