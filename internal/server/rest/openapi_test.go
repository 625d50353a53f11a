package rest

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-cmp/cmp"
)

var (
	spec       *openapi3.T
	operations = map[string]*openapi3.Operation{} // by method and path
	specMux    = http.NewServeMux()
	answered   sync.Map // the operations that have succeeded in some test
)

// TestMain fails a whole run that leaves an operation untried.
func TestMain(m *testing.M) {
	var err error
	if spec, err = openapi3.NewLoader().LoadFromData(openAPI); err != nil {
		panic(err)
	}
	// Callers must allow for new fields, but no response here may have one that the file lacks.
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.WithoutAdditionalProperties()
		}
	}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+path] = operation
			specMux.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
	for _, text := range []string{"text/html", "application/openmetrics-text"} {
		openapi3filter.RegisterBodyDecoder(text, openapi3filter.RegisteredBodyDecoder("text/plain"))
	}
	code := m.Run()
	whole := code == 0 && !slices.ContainsFunc([]string{"test.run", "test.skip", "test.list"}, func(name string) bool { return flag.Lookup(name).Value.String() != "" })
	for name := range operations {
		if _, ok := answered.Load(name); whole && !ok {
			fmt.Println("no test calls", name)
			code = 1
		}
	}
	os.Exit(code)
}

// conforms checks a response, and the names of the parameters that led to a success.
func conforms(r *http.Request, response *http.Response, body []byte) error {
	_, name := specMux.Handler(r)
	operation := operations[name]
	if operation == nil {
		return nil
	}
	if response.StatusCode == http.StatusOK {
		answered.Store(name, true)
		for key := range r.URL.Query() {
			if operation.Parameters.GetByInAndName("query", key) == nil && name != "GET /overview" {
				return fmt.Errorf("openapi.yaml lacks the parameter %s", key)
			}
		}
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: &routers.Route{Spec: spec, Operation: operation}},
		Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
	})
}

func TestOpenAPIFileListsExactlyTheRoutes(t *testing.T) {
	if err := spec.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	a := newAPI(Options{})
	var served []string
	for _, r := range slices.Concat(a.ownRoutes(), a.seaTunnelRoutes(), a.metricRoutes()) {
		served = append(served, r.method+" "+r.path)
	}
	slices.Sort(served)
	if diff := cmp.Diff(served, slices.Sorted(maps.Keys(operations))); diff != "" {
		t.Errorf("-served +described:\n%s", diff)
	}
}

func TestOpenAPIFileIsServed(t *testing.T) {
	if got := newSite(t).get("/openapi.yaml").body; !strings.HasPrefix(got, "openapi: 3") || got != string(openAPI) {
		t.Errorf("got %.80s", got)
	}
}
