FROM python:3.11-slim

# "[gpu]" or "[gpu13]" for a GPU worker
ARG EXTRAS=""
COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt "/src${EXTRAS}" \
    && rm -r /src \
    && useradd --create-home hbow
USER hbow
WORKDIR /home/hbow
CMD ["hbow", "--help"]
