# docker build --file deploy/Dockerfile --tag logitd .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY . /source
RUN python -m venv /opt/logitd \
 && /opt/logitd/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[schemas]" \
 # Plots and tables are for the command line at your desk, and a third of the size.
 && /opt/logitd/bin/pip uninstall --yes clevercsv contourpy fonttools kiwisolver matplotlib pillow pyarrow pip setuptools

FROM ${BASE}
COPY --from=build /opt/logitd /opt/logitd
# Kernels are cached for one kind of processor. This one has AVX2; on Arm, pass `generic`.
ARG CPU=x86-64-v3
ENV PATH=/opt/logitd/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/kernels NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES="" \
    LOGITD_HTTP=0.0.0.0:9464 LOGITD_LOG_FORMAT=json
RUN logitd compile && chmod -R a+rX /opt/kernels
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["logitd"]
CMD ["run"]
