# Adds prewal to an image that is based on Debian 12 or later. With the
# prewal_*.deb package beside this file:
#   docker build --build-arg BASE=mydb --build-arg BASE_USER=mydb -t mydb-prewal .
#
# To roll back, stop the container, run
#   docker run --rm -v VOLUME:/data --entrypoint prewal mydb-prewal trim /data
# and start the original image.
ARG BASE
FROM ${BASE}
ARG BASE_USER=root
USER root
COPY prewal_*.deb /tmp/
RUN apt-get update && apt-get install -y /tmp/prewal_*.deb && rm -r /tmp/prewal_*.deb /var/lib/apt/lists
USER ${BASE_USER}
ENV LD_PRELOAD=libprewal_preload.so
