package diag

// Problems with web services.
var (
	HTTPStatus = Define("HTTP_STATUS",
		"A web service answered with a status other than 2xx, or with a redirect that is not safe to follow. 408, 425, 429 and most 5xx are retried.",
		"The message quotes the start of the answer. Check the URL, the method, the parameters and the credentials.")
	BadResponse = Define("BAD_RESPONSE",
		"A web service answered with success, and the answer is not what the job describes: it is not JSON, or a path finds nothing in it, or two paths find different numbers of values.",
		"Compare `format`, `content_field`, `json_field` and `schema` with the answer. `culvert preview` shows it whole if the source has no schema.")
	ResponseTooLarge = Define("RESPONSE_TOO_LARGE",
		"An answer is larger than the limit in the message. Each is held in memory while it is read.",
		"Ask for less at a time, with paging or a narrower query, or raise `max_response_bytes` of an Http source.")
	PagingStuck = Define("PAGING_STUCK",
		"A web service answered a request for the next page with one that it had already given.",
		"Check that `page_field` or `cursor_field` is the name that the service reads, and is in the header, parameter or body where it looks.")
)
