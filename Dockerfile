# The image that Digital Slide Archive runs. Jobs need no internet: the weights are inside.
# The build arguments and the CPU-only variant are described in docs/admin.md.

# Any Linux image with Python 3.11 or later and its venv module.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE} AS cpu

ARG PIP_INDEX_URL
ARG PIP_NO_CACHE_DIR=1
ENV PATH=/opt/svgpcr/bin:${PATH} \
    HF_HUB_CACHE=/opt/weights \
    MPLCONFIGDIR=/opt/matplotlib \
    PYTHONUNBUFFERED=1
RUN python3 -m venv /opt/svgpcr && pip install --upgrade setuptools huggingface-hub

# The layers run from the largest to the most often changed.
ARG TORCH="torch torchvision"
RUN pip install ${TORCH}

ARG HF_ENDPOINT
ARG BACKBONES="timm/resnet18.tv_in1k timm/vit_small_patch16_224.dino timm/vgg16.tv_in1k"
RUN for name in ${BACKBONES}; do hf download "$name" config.json model.safetensors || exit; done

# With no source beside it, setup.py installs the dependencies alone. The imports check them, and
# leave bytecode and a font cache that every job would otherwise make again.
WORKDIR /opt/source
COPY setup.py ./
RUN touch README.md \
    && pip install --no-build-isolation ".[macenko]" \
    && pip install --no-deps histomicstk==1.4.0 \
    && python -c "import gpytorch, histomicstk.preprocessing, matplotlib.pyplot"

COPY . ./
RUN pip install --no-build-isolation --no-deps --force-reinstall .

# A worker runs several jobs on the same cores, where threads that spin as they wait slow them all.
ENV OMP_WAIT_POLICY=passive
WORKDIR /tmp
# The task is process 1, so that it hears DSA's cancel.
ENTRYPOINT ["python", "-P", "-m", "svgpcr_cli.tasks"]


FROM cpu AS gpu
# DSA's worker passes its GPUs to an image with this label, and runs it without where it has none.
LABEL com.nvidia.volumes.needed=nvidia_driver
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
