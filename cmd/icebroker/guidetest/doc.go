// Package guidetest runs the commands of the quickstart and of every page in docs/guides, straight from the Markdown,
// against the real program and real servers. It has only tests; docs/testing.md says how to write a guide for them.
package guidetest
