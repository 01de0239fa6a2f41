# Build it from the project's root: docker build -f deploy/Dockerfile -t nullguard .
# docs/licences.md says what you take on by passing this image to others.

# jpeglib has no wheel for Linux on ARM, so there it is compiled, in a stage that has a compiler.
FROM python:3.11-bookworm AS wheels
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels jpeglib==1.0.2

FROM python:3.11-slim-bookworm

# PyPI's torch brings its own CUDA libraries, so one image serves CPU and GPU workers.
RUN pip install --no-cache-dir torch==2.14.1 torchvision==0.29.1

COPY pyproject.toml README.md LICENSE /src/
COPY registry /src/registry
COPY templates /src/templates
COPY watermark_engine /src/watermark_engine
COPY workers /src/workers
RUN --mount=from=wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl "/src[diffusion,services]" \
    && useradd --create-home --uid 10001 nullguard \
    && install -d -o nullguard -m 700 /data /models

USER nullguard
ENV NULLGUARD_DATA_DIR=/data HF_HOME=/models
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["nullguard"]
CMD ["up", "--host", "0.0.0.0"]
