// Package kubetest has only tests: of the container image, the Helm chart, and the alerts and dashboard that it ships.
package kubetest
