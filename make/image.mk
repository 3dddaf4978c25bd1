.PHONY: image

# Builds the container image and pushes it as IMAGE. It needs crane and GNU tar, but no Docker daemon.
ARCHITECTURES ?= amd64 arm64
image:
	packaging/image '$(IMAGE)' $(ARCHITECTURES)
