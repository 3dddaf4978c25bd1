# The API server with its store, and the tools that make the chart and the image.
conda kubernetes-server=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0 crane=0.21.6
