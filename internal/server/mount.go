package server

import (
	"net/http"
	"strings"
)

const consolePath = "/console/"

// mount serves the API and the console under the context path, which they do not see.
func mount(contextPath string, api, pages http.Handler) http.HandlerFunc {
	api, pages = http.StripPrefix(contextPath, api), http.StripPrefix(contextPath, pages)
	return func(w http.ResponseWriter, r *http.Request) {
		path, inside := strings.CutPrefix(r.URL.Path, contextPath)
		switch {
		case r.URL.Path == "/" || inside && leadsToConsole(path):
			http.Redirect(w, r, contextPath+consolePath, http.StatusFound)
		case !inside || !strings.HasPrefix(path, "/"):
			refuse(w, &refusal{http.StatusNotFound, "there is no such route: all of this server's are under " + contextPath})
		case strings.HasPrefix(path, consolePath):
			pages.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	}
}

func leadsToConsole(path string) bool { return path == "" || path == "/" || path+"/" == consolePath }
