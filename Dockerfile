FROM python:3.11-slim

# "[gpu]" or "[gpu13]" for a GPU worker
ARG EXTRAS=""
COPY . /src
# cupy's `ctk` extra brings the CUDA libraries, which this base image lacks.
RUN pip install --no-cache-dir -c /src/constraints.txt "/src${EXTRAS}" \
    && case "$EXTRAS" in \
        "[gpu]") pip install --no-cache-dir "cupy-cuda12x[ctk]" ;; \
        "[gpu13]") pip install --no-cache-dir "cupy-cuda13x[ctk]" ;; \
    esac \
    && rm -r /src \
    && useradd --create-home hbow
USER hbow
WORKDIR /home/hbow
CMD ["hbow", "--help"]
