//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// markup would make an element, an error and a request if a page took it for HTML.
const markup = "<b><img src=x onerror=alert(1)>"

const (
	jobState = ".title .badge"
	rowsRead = `Number(document.querySelector(".stats .figure")?.textContent.replaceAll(",", ""))`
)

func TestConsoleSubmitsWatchesSavesAndRestoresAJob(t *testing.T) {
	d := newDesk(t)
	d.write("seatunnel.yaml", "seatunnel: {engine: {http: {context-path: /etl}}}")
	d.write("in.csv", markup+",bad\n1,"+markup+"\n")
	s := d.serve("--config", "seatunnel.yaml")
	b := s.browse()
	b.sees("main", "No jobs yet")
	b.press("New job")

	text := `env { job.mode = STREAMING, checkpoint.interval = 200, bad_rows.limit = 5, read_limit.rows_per_second = 50 }
source {
  FakeSource { plugin_output = made, row.num = 1000000, auto.increment.enabled = true
    schema { table = "${table}", fields { id = bigint }, primaryKey { name = pk, columnNames = [id] } } }
  LocalFile { plugin_output = read, path = in.csv, file_format_type = csv, schema { fields { n = int, note = string } } }
}
sink {
  LocalFile { plugin_input = made, path = out, file_format_type = json }
  Console { plugin_input = read }
  LocalFile { dead_letter = true, path = bad, file_format_type = json }
}`
	b.press("Add a variable")
	b.fill(".variable input:first-child", "table")
	b.fill(".variable input:nth-child(2)", markup)
	b.fill("#name", "job "+markup)
	b.fill("#text", strings.Replace(text, "Console", `"`+markup+`"`, 1))
	b.sees(".problem .message", markup)
	b.press("Line 9")
	b.await(`((e) => e.value.slice(0, e.selectionStart).split("\n").length === 9)(document.activeElement)`)
	b.fill("#text", text)
	b.press("Check")
	b.sees(".verdict", "The job is valid")
	b.await(`document.querySelectorAll(".vertex").length === 5 && document.querySelectorAll(".edge").length === 2`)
	b.expectNoFaults()

	b.press("Submit")
	b.sees(jobState, "Running")
	b.sees("h1", "job "+markup)
	b.sees("#panel", markup)
	b.sees(".graph", markup)
	b.await(`document.querySelector(".plot")?.ariaValueMax > 1`)

	// New figures leave the focus and the selection where they are.
	b.eval(`(document.querySelector("#tab-tables").focus(), getSelection().selectAllChildren(document.querySelector("h1")))`)
	b.await(rowsRead + " > " + b.eval(rowsRead))
	b.await(fmt.Sprintf(`document.activeElement.id === "tab-tables" && getSelection().toString().trim() === %q`, "job "+markup))
	b.eval("getSelection().empty()")

	for tab, want := range map[string]string{"Checkpoints": "Completed", "Bad rows": markup, "Log": markup} {
		b.press(tab)
		b.sees(fmt.Sprintf("#panel[aria-labelledby=tab-%s]", strings.ReplaceAll(strings.ToLower(tab), " ", "-")), want)
		b.expectNoFaults()
	}

	b.press("Savepoint")
	b.sees(jobState, "At savepoint")
	saved := b.eval(rowsRead)
	b.press("Restore")
	b.sees(jobState, "Running")
	b.await(rowsRead + " > " + saved)
	b.press("Cancel")
	b.sees("dialog", markup)
	b.press("Keep it")
	b.press("Savepoint")
	b.sees(jobState, "At savepoint")
	// The table's figure is what the files hold: every id from 1, once.
	b.press("Tables")
	b.sees("#panel tr", markup)
	shown := strings.ReplaceAll(b.eval(holding("#panel tr", markup)+".cells[2].textContent"), ",", "")
	d.expect("SELECT count(*) = "+shown+" AND count(DISTINCT id) = count(*) AND max(id) = count(*) FROM 'out/*.json'", "true")

	b.press("Restore")
	b.press("Cancel")
	b.press("Cancel the job")
	b.sees(jobState, "Canceled")
	b.expectNoFaults()
}

func TestConsoleListsJobsAndExplainsFailures(t *testing.T) {
	d := newDesk(t)
	d.write("in.csv", markup+"\n")
	s := d.serve()
	s.awaitState(s.submit(`env { job.name = "broken `+markup+`" }
source { LocalFile { path = in.csv, file_format_type = csv, schema { fields { n = int } } } }
sink { Console {} }`), "FAILED")
	for i := range 25 {
		s.submit(fmt.Sprintf("env { job.name = fine-%d }\nsource { FakeSource { schema { fields { n = int } } } }\nsink { Console {} }", i))
	}
	b := s.browse()
	b.sees(".pager", "1–25 of 26")
	b.press("Next")
	b.sees("tbody", "broken "+markup)
	b.fill("input[type=search]", "FINE-17")
	b.await(`document.querySelectorAll("tbody tr").length === 1 && ` + holding("tbody", "fine-17"))
	b.press("Failed")
	b.press("Show all jobs")
	b.press("Failed")
	b.press("broken")
	b.sees(".problem .message", markup)
	b.sees(".problem dt", "Meaning")
	b.expectNoFaults()

	s.kill()
	b.sees("#connection", "The server cannot be reached")
	b.sees(jobState, "Failed")
}

func TestConsoleEditorOpensExamplesAndFiles(t *testing.T) {
	d := newDesk(t)
	b := d.serve().browse()
	b.press("New job")
	for i, name := range []string{"password", "token"} {
		b.press("Add a variable")
		b.fill(fmt.Sprintf(`[aria-label="Variable %d: name"]`, i+1), name)
		b.fill(fmt.Sprintf(`[aria-label="Variable %d: value"][type=password]`, i+1), "s3cret")
	}
	opened := func(before string) {
		t.Helper()
		b.await(fmt.Sprintf(`document.querySelector("#text").value !== %q`, before))
		b.sees(".verdict:not(.outdated)", "The job is valid")
	}
	const text = `document.querySelector("#text").value`
	for example := range strings.FieldsSeq(b.eval(`[...document.querySelector("#example").options].map((o) => o.value).join(" ")`)) {
		before := b.eval(text)
		b.eval(fmt.Sprintf(`((e) => (e.value = %q, e.dispatchEvent(new Event("change"))))(document.querySelector("#example"))`, example))
		opened(before)
	}

	const job = `{"env": {}, "source": [{"plugin_name": "FakeSource", "schema": {"fields": {"n": "int"}}}],` + "\r\n" + `"sink": [{"plugin_name": "Console"}]}`
	d.write("utf16.json", "\xff\xfe"+strings.Join(strings.Split(job, ""), "\x00")+"\x00")
	d.write("latin1.conf", "# caf\xe9\n")
	before := b.eval(text)
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{d.path("utf16.json")}))
	opened(before)
	b.sees("[aria-pressed=true]", "JSON")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{d.path("latin1.conf")}))
	b.sees(".problem", "latin1.conf is not UTF-8")
	b.expectNoFaults()
}
