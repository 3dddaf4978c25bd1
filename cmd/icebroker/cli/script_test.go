package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icebroker/internal/testenv"
)

const (
	rootSecret = "root-secret-for-tests"
	patience   = time.Minute
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"icebroker": func() { os.Exit(Run(os.Args[1:], os.Stdout, os.Stderr)) }})
}

func TestScripts(t *testing.T) { testscript.Run(t, scripts(t, "testdata/scripts")) }

func scripts(t *testing.T, dir string, variables ...string) testscript.Params {
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			address := testenv.Loopback(testenv.FreePort(t))
			env.Vars = append(append(env.Vars, variables...),
				"LISTEN="+address, "ICEBROKER_URL=http://"+address, "ICEBROKER_CLIENT_SECRET="+rootSecret, "ROOT_SECRET="+rootSecret,
				"CLOSED="+testenv.Loopback(testenv.FreePort(t)), "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
			return os.WriteFile(env.WorkDir+"/server.yaml", []byte("server:\n  listen: ${LISTEN}\n  root-secret: ${ROOT_SECRET}\n"), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ready": ready, "exits": exits, "eventually": eventually, "api": callAPI, "table": table, "edit": edit, "token": useToken,
		},
	}
}

func poll(ts *testscript.TestScript, attempt func() error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) {
			ts.Check(err)
			return
		}
	}
}

// ready waits for the broker.
func ready(ts *testscript.TestScript, _ bool, _ []string) {
	poll(ts, testenv.Answering(ts.Getenv("ICEBROKER_URL")+"/readyz"))
}

// exits CODE ARGS... runs icebroker and wants that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("icebroker", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// eventually ARGS... runs icebroker until it succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, func() error { return ts.Exec("icebroker", args...) })
}

// callAPI METHOD PATH [BODY] makes a request as root, to a path beneath /api/.
func callAPI(ts *testscript.TestScript, negated bool, args []string) {
	c := &client{url: ts.Getenv("ICEBROKER_URL"), realm: ts.Getenv("ICEBROKER_REALM")}
	var granted struct {
		Token string `json:"access_token"`
	}
	ts.Check(c.send(context.Background(), http.MethodPost, icebergAPI+"/oauth/tokens", "application/x-www-form-urlencoded",
		[]byte("grant_type=client_credentials&client_id=root&client_secret="+ts.Getenv("ICEBROKER_CLIENT_SECRET")), &granted))
	request, err := http.NewRequest(args[0], c.url+"/api/"+args[1], strings.NewReader(strings.Join(args[2:], "")))
	ts.Check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + granted.Token}, "Content-Type": {"application/json"}, "Polaris-Realm": {c.realm}}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	var answer json.RawMessage
	_ = json.NewDecoder(response.Body).Decode(&answer)
	_, _ = ts.Stdout().Write(answer)
	if failed := response.StatusCode >= http.StatusBadRequest; failed != negated {
		ts.Fatalf("%s: %s", response.Status, answer)
	}
}

// table CATALOG NAMESPACE NAME creates a table.
func table(ts *testscript.TestScript, _ bool, args []string) {
	callAPI(ts, false, []string{http.MethodPost, "catalog/v1/" + args[0] + "/namespaces/" + args[1] + "/tables",
		`{"name": "` + args[2] + `", "schema": {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": true}]}}`})
}

// edit FILE OLD NEW replaces text in a file.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}

// useToken FILE makes later commands send the token in a file.
func useToken(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(tokenVariable, strings.TrimSpace(ts.ReadFile(args[0])))
}
