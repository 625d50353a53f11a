// The server's API. Its types are those of the Go package client.

// Relative to the page, so that a context path works, but without the user and password
// that the page's address may hold, which fetch refuses.
const page = location.origin + location.pathname;
const READ_TIMEOUT = 15_000;

/** A request that failed. The status is 0 if no answer came. */
export class ApiError extends Error {
  constructor(status, message, problems) {
    super(message);
    this.status = status;
    this.problems = problems?.length ? problems : [{ message }];
  }
}

async function request(path, options = { signal: AbortSignal.timeout(READ_TIMEOUT) }) {
  let response, text;
  try {
    response = await fetch(new URL(path, page), { cache: "no-store", ...options });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The server cannot be reached.");
  }
  if (response.ok) return { text, headers: response.headers };
  const body = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
  throw new ApiError(response.status, body.message ?? `The server answered with status ${response.status}.`, body.problems);
}

async function call(route, options) {
  return JSON.parse((await request(`../api/v1/${route}`, options)).text);
}

const post = (route, body = {}) =>
  call(route, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const overview = () => call("overview");
export const jobs = (filter) => call(`jobs?${new URLSearchParams(filter)}`);
export const job = (id) => call(`jobs/${id}`);
export const samples = (id) => call(`jobs/${id}/samples`);
export const submit = (submission) => post("jobs", submission);
export const check = (submission, connect) => post(`check?connect=${connect}`, submission);
export const savepoint = (id) => post(`jobs/${id}/savepoint`);
export const cancel = (id) => post(`jobs/${id}/cancel`);
export const discard = (id) => post(`jobs/${id}/discard`);
export const restore = (id) => submit({ id, restore: true });
export const example = async (file) => (await request(`examples/${file}`)).text;

/** Reads a log from a byte offset, or its last bytes if that is negative. */
export async function log(id, from) {
  const { text, headers } = await request(`../api/v1/jobs/${id}/log?from=${from}`);
  return { text, next: Number(headers.get("Culvert-Log-Offset")) };
}
