apiVersion: v2
name: helmq
description: A Helm controller for k3s HelmChart, Flux HelmRelease and operator-sdk resources
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.28.0-0'
