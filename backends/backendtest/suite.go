// Package backendtest holds the tests that define a correct backends.Backend.
//
// Run checks the contract, except for each Feature that the backend lacks. RunFaults checks that commits are answered
// truly over a faulty network, and RunBeside that none is lost beside an engine that writes directly.
//
// Only tests import it. It may import backends, backends/guard, backends/turns and internal, and no type of backend.
package backendtest

import (
	"slices"
	"testing"

	"icebroker/backends"
)

// Feature is something that an upstream may be unable to represent.
type Feature string

// The features that a backend can opt out of.
const (
	NestedNamespaces    Feature = "nested namespaces"
	NamespaceProperties Feature = "changing a namespace's properties"
	AwkwardNames        Feature = "names with spaces, punctuation or other scripts"
	Paging              Feature = "pages of the size asked for"
	StagedCreate        Feature = "staged create"
	Rename              Feature = "rename"
	RenameAcross        Feature = "rename into another namespace"
	History             Feature = "keeping a table's earlier snapshots"
	CommitLocations     Feature = "naming the metadata file in the answer to a commit"
	Register            Feature = "register"
	Overwrite           Feature = "register with overwrite"
	Unregister          Feature = "unregister"
	Views               Feature = "views"
	Transactions        Feature = "transactions over several tables"
	RefsOnly            Feature = "loading only the referenced snapshots"
	UnknownFields       Feature = "keeping unknown fields"
	SequenceChecks      Feature = "refusing a stale sequence number"
	NamespaceChecks     Feature = "a clean refusal of a table in a missing namespace"
)

var tests = []struct {
	name  string
	run   func(*fixture)
	needs []Feature
}{
	{"Namespaces", testNamespaces, nil},
	{"NamespaceProperties", testNamespaceProperties, []Feature{NamespaceProperties}},
	{"NestedNamespaces", testNestedNamespaces, []Feature{NestedNamespaces}},
	{"ProbesBeneathATable", testProbesBeneathATable, nil},
	{"AwkwardNames", testAwkwardNames, []Feature{AwkwardNames}},
	{"Listing", testListing, nil},
	{"Tables", testTables, nil},
	{"StagedCreate", testStagedCreate, []Feature{StagedCreate}},
	{"Rename", testRename, []Feature{Rename}},
	{"Register", testRegister, []Feature{Register}},
	{"RegisterWithOverwrite", testOverwrite, []Feature{Register, Overwrite}},
	{"Unregister", testUnregister, []Feature{Unregister}},
	{"Commits", testCommits, nil},
	{"StaleSequenceNumber", testStaleSequenceNumber, []Feature{SequenceChecks}},
	{"ResentCommit", testResentCommit, nil},
	{"ResentSchemaChange", testResentSchemaChange, nil},
	{"CommitIgnoresItsIdentifier", testCommitIgnoresItsIdentifier, nil},
	{"ConcurrentAppenders", testConcurrentAppenders, nil},
	{"UnknownFields", testUnknownFields, []Feature{UnknownFields}},
	{"RefsOnly", testRefsOnly, []Feature{RefsOnly}},
	{"ETags", testETags, nil},
	{"Transactions", testTransactions, nil},
	{"Views", testViews, []Feature{Views}},
	{"Survey", testSurvey, nil},
	{"SurveyOfWhatIsGone", testSurveyOfWhatIsGone, nil},
	{"SurveyPassesItsGate", testSurveyPassesItsGate, nil},
	{"Changes", testChanges, nil},
	{"ViewsAndTablesShareNames", testSharedNames, []Feature{Views}},
}

// Run checks the whole contract, except for the features that the backend lacks. Each test works in a namespace of
// its own with a random name, so the backend need not be empty.
func Run(t *testing.T, backend backends.Backend, lacks ...Feature) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for _, feature := range test.needs {
				if slices.Contains(lacks, feature) {
					t.Skipf("the backend lacks %s", feature)
				}
			}
			test.run(newFixture(t, backend, lacks))
		})
	}
}
