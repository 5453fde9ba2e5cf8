# Run `npm run dist` first. The base needs glibc 2.28 or later, /bin/sh and /bin/cat.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
ARG TARGETARCH
ADD build/helmq-linux-${TARGETARCH}.tar.gz /opt/
ENV PATH=/opt/helmq/bin:/usr/local/bin:/usr/bin:/bin
# It writes only in /tmp, and needs no capability.
USER 65532:65532
ENTRYPOINT ["/opt/helmq/bin/helmq"]
CMD ["run", "--init"]
