# An image that serves the model mounted at /model. Run these from the repository's root:
#   docker build -f serve/Dockerfile -t absa-ray .
#   docker run --shm-size 1g -p 127.0.0.1:8000:8000 -e ABSA_RAY_TOKEN -v /path/to/run:/model:ro absa-ray
FROM python:3.11-slim

# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY search_spaces /src/search_spaces
COPY absa_ray /src/absa_ray
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && absa-ray parser install spacy

RUN useradd --create-home absa
USER absa
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD wget -qO- http://127.0.0.1:8000/healthz
# A published port cannot reach the container's loopback, so the service listens on every interface.
# It therefore refuses to start without ABSA_RAY_TOKEN.
CMD ["absa-ray", "serve", "/model", "--host", "0.0.0.0"]
