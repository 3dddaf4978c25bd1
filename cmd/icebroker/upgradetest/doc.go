// Package upgradetest checks that this program opens, whole, what each release stored. It builds the release from
// this repository's history, has it fill a store through its own API, and then serves that store, or its backup.
package upgradetest
