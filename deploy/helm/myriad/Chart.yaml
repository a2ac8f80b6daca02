apiVersion: v2
name: myriad
description: A Myriad cluster on the hosts' own network
version: 0.1.0
# Servers take their ids from the pod-index label.
kubeVersion: ">= 1.28.0-0"
