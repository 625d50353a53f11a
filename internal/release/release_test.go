package release

import "testing"

func TestVersionFollowsTheTagOrElseTheCommit(t *testing.T) {
	for module, want := range map[string]string{
		"":                                   next + "-dev",
		"(devel)":                            next + "-dev",
		"v1.2.3":                             "1.2.3",
		"v1.2.3+dirty":                       "1.2.3+dirty",
		"v1.3.0-rc.1":                        "1.3.0-rc.1",
		"v0.0.0-20260301120000-0123456789ab": next + "-dev.20260301120000",
		"v1.2.4-0.20260301120000-0123456789ab+dirty": next + "-dev.20260301120000+dirty",
	} {
		if got := fromModule(module); got != want {
			t.Errorf("%q gave %q, want %q", module, got, want)
		}
	}
}
