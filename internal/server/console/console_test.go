package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func ask(method, path, etag string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	New().ServeHTTP(w, r)
	return w
}

func TestEveryFileHasATypeAndThePolicyAndIsSentOnce(t *testing.T) {
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := "/console" + strings.TrimPrefix(name, "assets")
		w := ask(http.MethodGet, path, "")
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s gave %d with %v", path, w.Code, w.Header())
		}
		if again := ask(http.MethodGet, path, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, unchanged, gave %d", path, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyItsOwnFilesCanBeRead(t *testing.T) {
	for request, want := range map[string]int{
		"GET /console/":              http.StatusOK,
		"GET /console/js":            http.StatusNotFound,
		"GET /console/absent.js":     http.StatusNotFound,
		"GET /console/../console.go": http.StatusNotFound,
		"POST /console/":             http.StatusMethodNotAllowed,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := ask(method, path, "").Code; got != want {
			t.Errorf("%s gave %d, want %d", request, got, want)
		}
	}
}
