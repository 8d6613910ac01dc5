# Adds prewal to any image; it needs no package manager and no shell. Put the
# tarball for the image's C library beside this file (x86_64-musl for Alpine):
#   docker build --build-arg BASE=mydb --build-arg TARGET=x86_64-glibc -t mydb-prewal .
#
# To roll back, stop the container, run
#   docker run --rm -v VOLUME:/data --entrypoint /opt/prewal/bin/prewal mydb-prewal trim /data
# and start the original image.
ARG BASE
FROM ${BASE}
ARG TARGET=x86_64-glibc
ADD prewal-*-${TARGET}.tar.gz /opt/
# It keeps the image's own preload, such as jemalloc.
ENV LD_PRELOAD=${LD_PRELOAD:+${LD_PRELOAD}:}/opt/prewal/lib/libprewal_preload.so
ENV PATH=${PATH}:/opt/prewal/bin
